package forge

import (
	"net/http"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// These are the reasons for an UnmergeableError that several forges share.
const (
	reasonDraft    = "it is a draft"
	reasonBehind   = "its branch is behind the base"
	reasonConflict = "it conflicts with the base"
	reasonChecking = "the forge is still working out whether it can be merged"
)

// checkUnchanged returns an UnmergeableError unless a pull request is still open, with the expected commit and base.
func checkUnchanged(expected, current PullRequest) error {
	switch {
	case current.State != Open:
		return &UnmergeableError{Reason: "it is no longer open"}
	case expected.Commit == "" || current.Commit != expected.Commit:
		return &UnmergeableError{Reason: "its branch has moved"}
	case current.Base != expected.Base:
		return &UnmergeableError{Reason: "it has been pointed at another branch"}
	}
	return nil
}

// mergeError converts the error of a merge call. The statuses with which forges decline to merge become an
// UnmergeableError. It returns nil if err is nil.
func mergeError(err error) error {
	message, isDeclined := messageForStatus(err,
		http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusConflict, http.StatusUnprocessableEntity)
	if !isDeclined {
		return wrapError("merging", err)
	}
	return &UnmergeableError{Reason: weburl.Cause(err).Error(), IsBehind: strings.Contains(message, "is behind")}
}
