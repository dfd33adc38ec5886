package world

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// Interceptor may answer a request itself, or pass it on to the real server.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Server is an HTTP server that can be made to misbehave.
type Server struct {
	*httptest.Server

	mutex     sync.Mutex
	intercept Interceptor
	requests  []string
}

// NewServer serves a handler over plain HTTP.
func NewServer(t T, handler http.Handler) *Server {
	s := newUnstartedServer(t, handler)
	s.Start()
	return s
}

func newTLSServer(t T, handler http.Handler) *Server {
	s := newUnstartedServer(t, handler)
	s.StartTLS()
	return s
}

func newUnstartedServer(t T, handler http.Handler) *Server {
	s := &Server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isClaimPush(r) {
			handler.ServeHTTP(w, r)
			return
		}
		s.mutex.Lock()
		intercept := s.intercept
		s.requests = append(s.requests, r.Method+" "+r.URL.Path)
		s.mutex.Unlock()
		if intercept == nil {
			handler.ServeHTTP(w, r)
		} else {
			intercept(w, r, handler)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// Intercept puts an interceptor in front of the server, replacing any earlier interceptor. nil removes it.
func (s *Server) Intercept(intercept Interceptor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.intercept = intercept
}

// Count returns the number of requests so far whose "METHOD /path" ends in suffix.
func (s *Server) Count(suffix string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	n := 0
	for _, request := range s.requests {
		if strings.HasSuffix(request, suffix) {
			n++
		}
	}
	return n
}

// CA returns the certificate to trust, in PEM.
func (s *Server) CA() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

// Hang is an interceptor that accepts a request and never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// Answer is an interceptor that gives every request the same reply.
func Answer(status int, body string) Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// RequireLogin is an interceptor that requires basic authentication.
func RequireLogin(username, password string) Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		gotUsername, gotPassword, _ := r.BasicAuth()
		if gotUsername != username || gotPassword != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="world"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}
