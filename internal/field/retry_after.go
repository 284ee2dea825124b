package field

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// RetryAfter returns the wait that a refusal asks for, in seconds or by a date
// (RFC 9110, section 10.2.3), or 0.
func RetryAfter(refusal List) time.Duration {
	value := refusal.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}
