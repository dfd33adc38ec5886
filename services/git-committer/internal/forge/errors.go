package forge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// refusedError is an answer that is not a success.
type refusedError struct {
	status             int
	forge, words, hint string
}

func (e *refusedError) Error() string {
	line := strings.TrimSuffix(fmt.Sprintf("%s answered %d %s: %s", e.forge, e.status, http.StatusText(e.status), e.words), ": ")
	if e.hint != "" {
		line += " (check " + e.hint + ")"
	}
	return line
}

var kinds = map[config.ForgeKind]struct{ name, permissions string }{
	config.GitHub: {"GitHub", "may write contents, pull requests and commit statuses, and read checks, which a fine-grained personal token cannot"},
	config.GitLab: {"GitLab", "has the scope api, and a role that may push and merge"},
	config.Gitea:  {"Gitea", "has the scopes write:repository and write:issue, and that its user may write to the repository"},
}

func refusal(project config.Project, got answer, token string) error {
	kind := kinds[project.Kind]
	words := wordsOf(got.body)
	if token != "" {
		words = strings.ReplaceAll(words, token, "(secret)")
	}
	refused := &refusedError{status: got.status, forge: kind.name, words: text.Cut(text.Line(words), 300)}
	switch got.status {
	case http.StatusUnauthorized:
		refused.hint = "that the forge's token is right and has not expired"
	case http.StatusForbidden:
		refused.hint = "that the token " + kind.permissions
	case http.StatusNotFound:
		// Gitea says so of an unknown reviewer, and then nothing else is amiss.
		if !strings.HasSuffix(words, " not exist") {
			refused.hint = "the forge's url and kind, and that the token can see " + project.Path
		}
	}
	return refused
}

// wordsOf finds the message in any of the forges' errors. A proxy's web page has none.
func wordsOf(body []byte) string {
	var fields struct {
		Message, Error json.RawMessage
		Description    json.RawMessage `json:"error_description"`
		Errors         []json.RawMessage
	}
	if json.Unmarshal(body, &fields) != nil {
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
			return ""
		}
		return string(body)
	}
	var parts []string
	for _, field := range append([]json.RawMessage{fields.Message, fields.Error, fields.Description}, fields.Errors...) {
		if part := spell(field); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

func spell(field json.RawMessage) string {
	var (
		one    string
		many   []string
		detail struct{ Message string }
	)
	switch {
	case json.Unmarshal(field, &one) == nil:
		return one
	case json.Unmarshal(field, &many) == nil:
		return strings.Join(many, "; ")
	case json.Unmarshal(field, &detail) == nil && detail.Message != "":
		return detail.Message
	}
	return string(field)
}

// refusedWith returns the forge's words, if it answered with one of the statuses.
func refusedWith(err error, statuses ...int) (string, bool) {
	if refused, ok := errors.AsType[*refusedError](err); ok && slices.Contains(statuses, refused.status) {
		return refused.words, true
	}
	return "", false
}

// failure says what was being done, in place of the URL that net/http puts first. It is nil if err is.
func failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, weburl.Cause(err))
}

// both is errors.Join on one line.
func both(first, second error) error {
	if first == nil || second == nil {
		return errors.Join(first, second)
	}
	return fmt.Errorf("%w; %w", first, second)
}

// readFailure tells a deleted request from a repository that the token can no longer see, which is a 404 too.
func readFailure(err error, readRepository func() error) error {
	if _, isMissing := refusedWith(err, http.StatusNotFound); isMissing {
		err = readRepository()
		if err == nil {
			return ErrNotFound
		}
	}
	return failure("reading the pull request", err)
}

// mergeFailure picks out the answers with which a forge declines to merge.
func mergeFailure(err error) error {
	words, declined := refusedWith(err, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusConflict, http.StatusUnprocessableEntity)
	if !declined {
		return failure("merging", err)
	}
	return &UnmergeableError{Reason: weburl.Cause(err).Error(), IsBehind: strings.Contains(words, "is behind")}
}

// unmergeable says whether a request, as it is now, is still the one that was judged.
func unmergeable(judged, now Request) error {
	switch {
	case now.State != Open:
		return &UnmergeableError{Reason: "it is no longer open"}
	case judged.Commit == "" || now.Commit != judged.Commit:
		return &UnmergeableError{Reason: "its branch has moved"}
	case now.Base != judged.Base:
		return &UnmergeableError{Reason: "it has been pointed at another branch"}
	}
	return nil
}

const (
	reasonDraft    = "it is a draft"
	reasonBehind   = "its branch is behind the base"
	reasonConflict = "it conflicts with the base"
	reasonChecking = "the forge is still working out whether it can be merged"
)
