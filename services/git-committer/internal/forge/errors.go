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

const maxErrorMessageLength = 300

// statusError is an HTTP response that is not a success.
type statusError struct {
	status    int
	forgeName string
	// message is the forge's own message. hint, if set, tells the operator what to check.
	message, hint string
}

func (e *statusError) Error() string {
	line := fmt.Sprintf("%s answered %d %s: %s", e.forgeName, e.status, http.StatusText(e.status), e.message)
	line = strings.TrimSuffix(line, ": ")
	if e.hint != "" {
		line += " (check " + e.hint + ")"
	}
	return line
}

// kindInfo has what error messages say about each kind of forge. permissions completes "check that the token ...".
var kindInfo = map[config.ForgeKind]struct{ name, permissions string }{
	config.GitHub: {
		name: "GitHub",
		permissions: "may write contents, pull requests and commit statuses, and read checks, " +
			"which a fine-grained personal token cannot",
	},
	config.GitLab: {
		name:        "GitLab",
		permissions: "has the scope api, and a role that may push and merge",
	},
	config.Gitea: {
		name:        "Gitea",
		permissions: "has the scopes write:repository and write:issue, and that its user may write to the repository",
	},
}

// newStatusError describes a failed response. It redacts the token, in case the forge has quoted it.
func newStatusError(project config.Project, resp response, token string) error {
	kind := kindInfo[project.Kind]
	message := parseErrorMessage(resp.body)
	if token != "" {
		message = strings.ReplaceAll(message, token, "(secret)")
	}
	err := &statusError{
		status:    resp.status,
		forgeName: kind.name,
		message:   text.Cut(text.Line(message), maxErrorMessageLength),
	}
	switch resp.status {
	case http.StatusUnauthorized:
		err.hint = "that the forge's token is right and has not expired"
	case http.StatusForbidden:
		err.hint = "that the token " + kind.permissions
	case http.StatusNotFound:
		// Gitea says that an unknown reviewer does "not exist". The url and the token are then not at fault.
		if !strings.HasSuffix(message, " not exist") {
			err.hint = "the forge's url and kind, and that the token can see " + project.Path
		}
	}
	return err
}

// parseErrorMessage returns the message in any forge's error response, or "" for an HTML page, such as a proxy's.
func parseErrorMessage(body []byte) string {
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
	topLevel := []json.RawMessage{fields.Message, fields.Error, fields.Description}
	for _, field := range append(topLevel, fields.Errors...) {
		if part := formatErrorField(field); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

// formatErrorField formats a JSON value that is a string, a list of strings, or an object with a message.
// It returns any other value as JSON.
func formatErrorField(field json.RawMessage) string {
	var single string
	if json.Unmarshal(field, &single) == nil {
		return single
	}
	var list []string
	if json.Unmarshal(field, &list) == nil {
		return strings.Join(list, "; ")
	}
	var object struct{ Message string }
	if json.Unmarshal(field, &object) == nil && object.Message != "" {
		return object.Message
	}
	return string(field)
}

// messageForStatus returns the forge's message and true if err is a response with one of the statuses.
func messageForStatus(err error, statuses ...int) (string, bool) {
	statusErr, isStatusError := errors.AsType[*statusError](err)
	if !isStatusError || !slices.Contains(statuses, statusErr.status) {
		return "", false
	}
	return statusErr.message, true
}

// hasStatus reports whether err is a response with one of the statuses.
func hasStatus(err error, statuses ...int) bool {
	_, matches := messageForStatus(err, statuses...)
	return matches
}

// wrapError puts the action in front of an error, in place of the URL that net/http puts there. It returns nil if err
// is nil.
func wrapError(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", action, weburl.Cause(err))
}

// joinOnOneLine is like errors.Join, but separates the errors with a semicolon.
func joinOnOneLine(first, second error) error {
	if first == nil || second == nil {
		return errors.Join(first, second)
	}
	return fmt.Errorf("%w; %w", first, second)
}

// getError converts the error of reading a pull request. A 404 also comes from a repository that the token can no
// longer see, so it becomes ErrNotFound only if readRepository succeeds. getError returns nil if err is nil.
func getError(err error, readRepository func() error) error {
	if hasStatus(err, http.StatusNotFound) {
		err = readRepository()
		if err == nil {
			return ErrNotFound
		}
	}
	return wrapError("reading the pull request", err)
}
