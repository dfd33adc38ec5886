package httpclient

import (
	"net/http"
	"strconv"
	"time"
)

// maxRetryAfter keeps one absurd header from blocking all further requests to a host.
const maxRetryAfter = time.Hour

// RetryAfter returns how long a response's Retry-After header asks the client to wait, or 0 if it has none.
func RetryAfter(response *http.Response, now time.Time) time.Duration {
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
