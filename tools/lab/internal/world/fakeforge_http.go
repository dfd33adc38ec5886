package world

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
)

// object is a JSON object to send. The fakes build their JSON by hand, so that they cannot share a mistake with the
// client libraries that Pawl uses.
type object = map[string]any

// apiCall is one request to a fake forge's API.
type apiCall struct {
	*http.Request
	replyHeader http.Header
}

// reply is an HTTP status, and a body to encode as JSON.
type reply struct {
	status int
	body   any
}

// endpoint answers one kind of API call.
type endpoint func(apiCall) reply

// authorizer returns http.StatusOK if a token may read, or write if writes is set. Otherwise it returns the status of
// the refusal.
type authorizer func(token string, writes bool) int

func messageReply(status int, message string) reply { return reply{status, object{"message": message}} }

// serve creates the repository, and starts one server for both git and the API.
func (s *FakeForge) serve(t T, files Files, api http.Handler, authorize authorizer) {
	s.Remote = newRemote(t, files, func(git http.Handler) *Server {
		git = http.StripPrefix("/"+path.Dir(ForgeProject), git)
		routes := http.NewServeMux()
		routes.Handle("/api/", api)
		routes.Handle("/"+ForgeProject+".git/", s.requireGitLogin(git, authorize))
		return NewServer(t, routes)
	})
	s.Address = s.URL + "/" + ForgeProject + ".git"
}

// requireGitLogin passes a request on to git only if its password is a token that authorize accepts.
func (s *FakeForge) requireGitLogin(git http.Handler, authorize authorizer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		isPush := strings.Contains(r.URL.String(), "git-receive-pack")
		s.mutex.Lock()
		status := authorize(token, isPush)
		s.mutex.Unlock()
		if status != http.StatusOK {
			w.Header().Set("WWW-Authenticate", `Basic realm="world"`)
			http.Error(w, http.StatusText(status), status)
			return
		}
		git.ServeHTTP(w, r)
	}
}

// handler calls an endpoint with the lock held and the pull requests up to date with git.
func (s *FakeForge) handler(answer endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if err := s.syncWithGit(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		got := s.answerUnlessRefused(apiCall{Request: r, replyHeader: w.Header()}, answer)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(got.status)
		_ = json.NewEncoder(w).Encode(got.body) // the client may have gone
	}
}

// pullEndpoint looks up the pull request whose number is in the path, and passes it to answer. A successful write
// marks the pull request as updated.
func (s *FakeForge) pullEndpoint(answer func(apiCall, *pull) reply) endpoint {
	return func(c apiCall) reply {
		number, _ := strconv.Atoi(c.PathValue("number"))
		if number < 1 || number > len(s.pulls) {
			return notFound(c)
		}
		p := s.pulls[number-1]
		got := answer(c, p)
		if c.Method != http.MethodGet && got.status < http.StatusMultipleChoices {
			p.updated = s.nextSequence()
		}
		return got
	}
}

func notFound(apiCall) reply { return messageReply(http.StatusNotFound, "Not Found") }

func (c apiCall) token() string { return strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ") }

// matchesQuery reports whether a query parameter is either absent or equal to value.
func (c apiCall) matchesQuery(parameter, value string) bool {
	query := c.URL.Query()
	return !query.Has(parameter) || query.Get(parameter) == value
}

// decodeBody decodes a call's JSON body. A body that is not JSON gives the zero value, which no endpoint accepts.
func decodeBody[F any](c apiCall) (fields F) {
	_ = json.NewDecoder(c.Body).Decode(&fields)
	return fields
}

// paginate returns the requested page of entries as JSON, and sets the headers that link to the next page.
func paginate[E any](c apiCall, defaultSize int, entries []E, toJSON func(E) object) []object {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	size = min(size, 100)
	if size < 1 {
		size = defaultSize
	}
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	if page*size < len(entries) {
		query.Set("page", strconv.Itoa(page+1))
		next := fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.EscapedPath(), query.Encode())
		c.replyHeader.Set("Link", next)
		c.replyHeader.Set("X-Next-Page", query.Get("page"))
	}
	start := min((page-1)*size, len(entries))
	end := min(page*size, len(entries))
	objects := []object{}
	for _, entry := range entries[start:end] {
		objects = append(objects, toJSON(entry))
	}
	return objects
}

func setIfPresent(field, value *string) {
	if value != nil {
		*field = *value
	}
}
