package flux

import "strings"

// RepositoryAddress returns a git URL without its protocol, user, port and ending, as SameRepository compares it.
func RepositoryAddress(url string) string {
	found := gitURL.FindStringSubmatch(strings.ToLower(url))
	if found == nil {
		return url
	}
	return found[1] + "/" + found[2]
}
