package httpclient

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestADroppedConnectionIsExplained(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"closed the connection without answering": func(http.ResponseWriter, *http.Request) {
			panic(http.ErrAbortHandler)
		},
		"before its answer was complete": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "10")
		},
	} {
		t.Run(want, func(t *testing.T) {
			server := httptest.NewServer(handler)
			defer server.Close()
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
			if err != nil {
				t.Fatal(err)
			}
			response, err := roundTripWithIdleTimeout(server.Client().Transport, request, time.Hour)
			if err == nil {
				_, err = io.ReadAll(response.Body)
				_ = response.Body.Close()
			}
			// Callers retry after these two errors.
			isEOF := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
			if !isEOF || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
