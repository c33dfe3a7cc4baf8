// librdkafka's mock cluster of three brokers on loopback. Prints their addresses, then obeys lines
// on standard input until it ends, answering each with "ok":
//
//   topic NAME PARTITIONS | down | up | refuse ERROR_CODE COUNT
#include <stdio.h>

#ifdef HAVE_KAFKA

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdlib.h>
#include <string.h>

enum { BROKERS = 3, PRODUCE_REQUEST = 0 };

static void obey(rd_kafka_mock_cluster_t *cluster, char *line) {
    const char *verb = strsep(&line, " \n"), *first = strsep(&line, " \n");
    int count = line ? (int)strtol(line, NULL, 10) : 0;
    if (strcmp(verb, "topic") == 0)
        rd_kafka_mock_topic_create(cluster, first, count, BROKERS);
    for (int i = 0; strcmp(verb, "refuse") == 0 && i < count; i++)
        rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1,
                                          (int)strtol(first, NULL, 10));
    for (int broker = 1; broker <= BROKERS; broker++) {
        if (strcmp(verb, "down") == 0)
            rd_kafka_mock_broker_set_down(cluster, broker);
        if (strcmp(verb, "up") == 0)
            rd_kafka_mock_broker_set_up(cluster, broker);
    }
}

int main(void) {
    char text[512];
    rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, NULL, text, sizeof text);
    rd_kafka_mock_cluster_t *cluster = rd_kafka_mock_cluster_new(host, BROKERS);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts(rd_kafka_mock_cluster_bootstraps(cluster));
    while (fgets(text, sizeof text, stdin)) {
        obey(cluster, text);
        puts("ok");
    }
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return 0;
}

#else

int main(void) {
    fputs("built without librdkafka\n", stderr);
    return 1;
}

#endif
