#include "daemon/service/service.h"

#include "daemon/service/http.h"
#include "daemon/service/notifier.h"
#include "daemon/service/reload.h"
#include "daemon/service/summary.h"
#include "daemon/system/clock.h"
#include "daemon/system/log.h"
#include "decoder/base/memory.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    TICK_MS = 200,
    PROGRESS_DELAY_MS = 1000, // a shorter run shows none
    ABANDON_MS = 10000,       // from the request to stop
    GIVE_UP_MS = 5000,        // from abandoning
};

struct supervisor {
    struct service service; // first, so that the work's pointer leads here
    service_work *work;
    int argc;
    char **argv;

    // From the work's thread, which writes to `news_fd` after setting either flag.
    _Atomic bool is_ready, is_done;
    int news_fd;
    struct fault fault;

    _Atomic(struct options *) reloaded; // left by the main thread for the work's to take
    struct options *current;            // taken; NULL before the first reload

    struct event_base *base;
    int signal_fd;
    struct http *http;
    struct vitals vitals;
    struct notifier notifier;
    bool shows_progress;
    uint64_t started_ms, stopped_ms, abandoned_ms;
};

const struct options *service_current_options(struct service *service) {
    struct supervisor *supervisor = (struct supervisor *)service;
    struct options *reloaded = atomic_exchange(&supervisor->reloaded, NULL);
    if (reloaded) {
        reload_free(supervisor->current);
        supervisor->current = reloaded;
    }
    return supervisor->current ? supervisor->current : service->options;
}

void service_set_ready(struct service *service) {
    struct supervisor *supervisor = (struct supervisor *)service;
    if (!atomic_exchange(&supervisor->is_ready, true))
        eventfd_write(supervisor->news_fd, 1);
}

static void *run_work(void *context) {
    struct supervisor *supervisor = context;
    if (supervisor->work(&supervisor->service, &supervisor->fault))
        supervisor->fault.kind = FAULT_NONE;
    supervisor->is_done = true;
    eventfd_write(supervisor->news_fd, 1);
    return NULL;
}

static void abandon(struct supervisor *supervisor) {
    if (supervisor->abandoned_ms)
        return;
    supervisor->abandoned_ms = clock_steady_ms();
    eventfd_write(supervisor->service.abandon_fd, 1);
}

// The work is inside a call that nothing interrupts, such as a write to a disk that has gone.
static void give_up(void) {
    struct fault fault;
    fault_set(&fault, FAULT_TRANSIENT, "cannot stop cleanly: a read or write does not return");
    fault_set_hint(&fault, "nothing is lost: the next run continues from the last checkpoint");
    log_progress(NULL);
    log_fault(&fault);
    _exit(fault_exit_status(&fault));
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct supervisor *supervisor = context;
    uint64_t now_ms = clock_steady_ms();
    vitals_update(&supervisor->vitals, &supervisor->service.stats, now_ms, clock_wall_us());
    notifier_update(&supervisor->notifier, &supervisor->vitals, now_ms);
    if (supervisor->http)
        http_sweep(supervisor->http);
    if (supervisor->stopped_ms && now_ms - supervisor->stopped_ms >= ABANDON_MS)
        abandon(supervisor);
    if (supervisor->abandoned_ms && now_ms >= supervisor->abandoned_ms + GIVE_UP_MS)
        give_up();
    if (supervisor->shows_progress && now_ms - supervisor->started_ms >= PROGRESS_DELAY_MS) {
        struct buffer line = {0};
        // A pager that has stopped reading owns the terminal.
        if (supervisor->vitals.output_wait_s < 1)
            summary_add_progress(&line, &supervisor->vitals);
        log_progress(buffer_text(&line));
        buffer_free(&line);
    }
}

static void reload(struct supervisor *supervisor) {
    notifier_begin_reload(&supervisor->notifier);
    struct options *loaded =
        reload_options(supervisor->service.options, supervisor->argc, supervisor->argv);
    if (loaded) {
        reload_free(atomic_exchange(&supervisor->reloaded, loaded));
        log_info("reloaded; the next connection uses the hosts, credentials and TLS files as they "
                 "are now");
    }
    notifier_end_reload(&supervisor->notifier);
}

static void on_signal(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct supervisor *supervisor = context;
    struct signalfd_siginfo signal;
    if (read(fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP) {
        reload(supervisor);
    } else if (supervisor->stopped_ms) {
        abandon(supervisor);
    } else {
        supervisor->stopped_ms = clock_steady_ms();
        supervisor->service.is_stopping = true;
        eventfd_write(supervisor->service.stop_fd, 1);
        notifier_set_stopping(&supervisor->notifier);
    }
}

static void on_news(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct supervisor *supervisor = context;
    eventfd_read(fd, &(eventfd_t){0});
    bool is_done = supervisor->is_done;
    if (supervisor->is_ready)
        notifier_set_ready(&supervisor->notifier);
    if (is_done)
        event_base_loopbreak(supervisor->base);
}

// The signals stay blocked, in every thread, so that no call of the work is ever interrupted.
static int open_signals(enum command command) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    if (command != COMMAND_DECODE) // which has nothing to reload, and ends with its terminal
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void supervise(struct supervisor *supervisor) {
    struct event_base *base = supervisor->base;
    struct event *events[] = {
        event_new(base, -1, EV_PERSIST, on_tick, supervisor),
        event_new(base, supervisor->signal_fd, EV_READ | EV_PERSIST, on_signal, supervisor),
        event_new(base, supervisor->news_fd, EV_READ | EV_PERSIST, on_news, supervisor),
    };
    const struct timeval tick = {.tv_usec = TICK_MS * 1000L};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (!events[i] || event_add(events[i], i == 0 ? &tick : NULL) != 0)
            abort(); // out of memory
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_work, supervisor);
    if (error) {
        fault_set(&supervisor->fault, FAULT_TRANSIENT, "cannot start a thread: %s",
                  strerror(error));
    } else {
        event_base_dispatch(base);
        pthread_join(thread, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(events); i++)
        event_free(events[i]);
}

static bool open_supervisor(struct supervisor *supervisor, struct fault *fault) {
    struct service *service = &supervisor->service;
    const struct options *options = service->options;
    supervisor->signal_fd = open_signals(options->command);
    service->stop_fd = eventfd(0, EFD_CLOEXEC);
    service->abandon_fd = eventfd(0, EFD_CLOEXEC);
    supervisor->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (supervisor->signal_fd < 0 || service->stop_fd < 0 || service->abandon_fd < 0 ||
        supervisor->news_fd < 0 || !(supervisor->base = event_base_new()))
        return fail(fault, FAULT_TRANSIENT, "cannot set up the event loop: %m");
    bool prints = options->command != COMMAND_ARCHIVE && strcmp(options->output, "stdout") == 0;
    supervisor->shows_progress = isatty(STDERR_FILENO) && !(prints && isatty(STDOUT_FILENO));
    if (options->http_listen)
        supervisor->http =
            http_open(supervisor->base, options, &service->stats, &supervisor->vitals, fault);
    return !options->http_listen || supervisor->http;
}

static void close_supervisor(struct supervisor *supervisor) {
    if (supervisor->http)
        http_close(supervisor->http);
    if (supervisor->base)
        event_base_free(supervisor->base);
    close(supervisor->signal_fd);
    close(supervisor->news_fd);
    close(supervisor->service.stop_fd);
    close(supervisor->service.abandon_fd);
    reload_free(supervisor->reloaded);
    reload_free(supervisor->current);
}

int service_run(service_work *work, struct options *options, int argc, char **argv) {
    struct supervisor supervisor = {
        .service = {.options = options, .stats.lock = PTHREAD_MUTEX_INITIALIZER},
        .work = work,
        .argc = argc,
        .argv = argv,
        .vitals.heartbeat_ms = options->heartbeat_ms,
        .notifier = notifier_new(),
        .started_ms = clock_steady_ms(),
    };
    struct fault *fault = &supervisor.fault;
    if (open_supervisor(&supervisor, fault))
        supervise(&supervisor);
    log_progress(NULL);
    int status = fault_exit_status(fault);
    if (status)
        log_fault(fault);
    notifier_finish(&supervisor.notifier, status ? fault->message : "stopped");
    close_supervisor(&supervisor);
    return status;
}
