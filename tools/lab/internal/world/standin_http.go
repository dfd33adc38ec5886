package world

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
)

// object is JSON on its way out. The stand-ins spell it themselves, so as not to share a client library's mistakes.
type object = map[string]any

// call is one request to a stand-in's API.
type call struct {
	*http.Request
	header http.Header
}

type reply struct {
	status int
	body   any
}

func say(status int, message string) reply { return reply{status, object{"message": message}} }

// serve puts git beside the API, for those whose password mayUse lets in.
func (s *StandIn) serve(t T, files Files, api http.Handler, mayUse func(token string, pushes bool) int) {
	s.Remote = newRemote(t, files, false, func(git http.Handler) http.Handler {
		site := http.NewServeMux()
		site.Handle("/api/", api)
		site.HandleFunc("/"+ForgeProject+".git/", func(w http.ResponseWriter, r *http.Request) {
			_, token, _ := r.BasicAuth()
			s.mutex.Lock()
			status := mayUse(token, strings.Contains(r.URL.String(), "git-receive-pack"))
			s.mutex.Unlock()
			if status != http.StatusOK {
				w.Header().Set("WWW-Authenticate", `Basic realm="world"`)
				http.Error(w, http.StatusText(status), status)
				return
			}
			http.StripPrefix("/"+path.Dir(ForgeProject), git).ServeHTTP(w, r)
		})
		return site
	})
	s.Address = s.URL + "/" + ForgeProject + ".git"
}

// handler answers with the lock held, and the requests up to date with git.
func (s *StandIn) handler(answer func(call) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if err := s.catchUp(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		got := answer(call{r, w.Header()})
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(got.status)
		_ = json.NewEncoder(w).Encode(got.body) // the client may have gone
	}
}

// onPull finds the request that the path names.
func (s *StandIn) onPull(answer func(call, *pull) reply) func(call) reply {
	return func(c call) reply {
		number, _ := strconv.Atoi(c.PathValue("number"))
		if number < 1 || number > len(s.pulls) {
			return notFound(c)
		}
		p := s.pulls[number-1]
		got := answer(c, p)
		if c.Method != http.MethodGet && got.status < http.StatusMultipleChoices {
			p.updated = s.next()
		}
		return got
	}
}

func notFound(call) reply { return say(http.StatusNotFound, "Not Found") }

func (c call) token() string { return strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ") }

// asks reports whether a filter is absent from the query, or has that value.
func (c call) asks(filter, value string) bool {
	return !c.URL.Query().Has(filter) || c.URL.Query().Get(filter) == value
}

// form reads the body. One that is not JSON gives the zero value, which no endpoint takes.
func form[F any](c call) (fields F) {
	_ = json.NewDecoder(c.Body).Decode(&fields)
	return fields
}

// pageOf returns the page that is asked for, and links to the next.
func pageOf[E any](c call, usualSize int, entries []E, spell func(E) object) []object {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	size = min(size, 100)
	if size < 1 {
		size = usualSize
	}
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	if page*size < len(entries) {
		query.Set("page", strconv.Itoa(page+1))
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.EscapedPath(), query.Encode()))
		c.header.Set("X-Next-Page", query.Get("page"))
	}
	spelled := []object{}
	for _, entry := range entries[min((page-1)*size, len(entries)):min(page*size, len(entries))] {
		spelled = append(spelled, spell(entry))
	}
	return spelled
}

func update(field, given *string) {
	if given != nil {
		*field = *given
	}
}
