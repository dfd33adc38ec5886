package gitops

import (
	"regexp"
	"slices"
	"strings"
)

// gitURL captures the host and the path of a git URL in any of its forms.
var gitURL = regexp.MustCompile(`^(?:[a-z+]+://)?(?:[^/]*@)?([^/:]+)(?::\d+/|[:/])/*(.+?)(?:\.git)?/*$`)

// SameRepository reports whether two git URLs differ only in protocol, user, port, case or a ".git" suffix.
func SameRepository(a, b string) bool {
	x := gitURL.FindStringSubmatch(strings.ToLower(a))
	y := gitURL.FindStringSubmatch(strings.ToLower(b))
	return x != nil && y != nil && slices.Equal(x[1:], y[1:])
}

// RepositoryAddress returns a git URL as HOST/PATH, which is what SameRepository compares.
func RepositoryAddress(url string) string {
	found := gitURL.FindStringSubmatch(strings.ToLower(url))
	if found == nil {
		return url
	}
	return found[1] + "/" + found[2]
}
