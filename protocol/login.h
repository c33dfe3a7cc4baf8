// From the server's greeting to a session: TLS, and the password exchange.
#pragma once

#include "protocol/wire.h"

// Connects and logs in, and gives the server's version: 80033. MariaDB and MySQL before 8.0 are
// refused before any credential is sent. Release with wire_close, whatever the result.
MUST_CHECK bool login_open(struct wire *wire, const struct endpoint *endpoint, uint32_t *version,
                           struct fault *fault);
// Ends a session so that the server does not count it as aborted.
void login_quit(struct wire *wire);
