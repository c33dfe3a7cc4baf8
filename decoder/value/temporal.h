// DATE, TIME, DATETIME and TIMESTAMP values.
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/value/column.h"

// Month and day can be zero, or name a day that the calendar lacks: the server allows both.
struct temporal {
    uint32_t year, month, day;     // zero in a TIME
    uint32_t hour, minute, second; // a TIME has up to 838 hours
    uint32_t microsecond;
    bool is_negative; // only a TIME
};

// Unpacks any of the four kinds: a TIMESTAMP to UTC, the zero TIMESTAMP to all zeros.
// Returns false if no server stores these bytes.
MUST_CHECK bool temporal_unpack(struct temporal *temporal, const struct column *column,
                                struct slice bytes);
// The same for the 64-bit form that a DATE, TIME or DATETIME has inside a JSON document.
MUST_CHECK bool temporal_unpack_number(struct temporal *temporal, enum column_kind kind,
                                       int64_t packed);
struct temporal temporal_of_epoch(uint64_t epoch_us);

// Appends the server's text, unquoted, with `scale` fraction digits: 2024-01-02 03:04:05.60.
// A TIMESTAMP looks like a DATETIME.
void temporal_add_text(struct buffer *out, const struct temporal *temporal, enum column_kind kind,
                       unsigned scale);
// Appends 2024-01-02T03:04:05.60Z, unquoted.
void temporal_add_utc(struct buffer *out, const struct temporal *temporal, unsigned scale);

// Whether year, month and day name a day of the Gregorian calendar.
bool temporal_is_real_date(const struct temporal *temporal);
// Days since 1970-01-01, negative before it. The month must not be zero.
int32_t temporal_epoch_days(const struct temporal *temporal);
// A TIME's signed length, or the time of day.
int64_t temporal_time_us(const struct temporal *temporal);

// Appends the quoted text of the `json` format. Returns false as temporal_unpack does.
MUST_CHECK bool temporal_add_json(struct buffer *out, const struct column *column,
                                  struct slice bytes);
// The same into 40 bytes of reserved room. They give the end, or NULL.
char *temporal_put_datetime(char *at, unsigned scale, struct slice bytes);
char *temporal_put_timestamp(char *at, unsigned scale, struct slice bytes);
