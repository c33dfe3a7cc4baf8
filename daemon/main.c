#include "daemon/commands/commands.h"
#include "daemon/system/log.h"

static command_function *const commands[COMMAND_COUNT] = {
    NULL, // [COMMAND_TAIL] = command_tail, and so on
};

int main(int argc, char **argv) {
    struct options options;
    struct fault fault = {0};
    int status = 0;
    enum options_result result = options_load(&options, argc, argv, &fault);
    if (result == OPTIONS_READY && !commands[options.command]) {
        fault_set(&fault, FAULT_USAGE, "this build lacks that command");
        result = OPTIONS_FAILED;
    }
    if (result == OPTIONS_READY) {
        status = commands[options.command](&options, argc, argv);
    } else if (result == OPTIONS_FAILED) {
        log_fault(&fault);
        status = fault_exit_status(&fault);
    }
    options_free(&options);
    return status;
}
