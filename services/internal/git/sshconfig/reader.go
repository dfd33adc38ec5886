package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// maxIncludeDepth is OpenSSH's limit.
const maxIncludeDepth = 16

var (
	directive = regexp.MustCompile(`^\s*(\w+)(?:\s*=\s*|\s+)(.*)`)
	argument  = regexp.MustCompile(`"([^"]*)"|'([^']*)'|((?:\\ |\S)+)`)
)

// reader collects the settings for one host. The first value of a setting wins, except that identity files add up.
type reader struct {
	alias, home, localUser string

	hostName, port, login, identitiesOnly string
	identityFiles                         []string
}

// readFile applies the lines of a file that concern the host. includeDir is where a relative Include starts.
func (r *reader) readFile(file, includeDir string, depth int) error {
	content, err := os.ReadFile(file) //nolint:gosec // the user's own configuration names the file
	if err != nil {
		return nil //nolint:nilerr // ssh also goes on without a file that it cannot open
	}
	applies := true
	for index, line := range strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		keyword, arguments := splitLine(line)
		switch {
		case len(arguments) == 0:
		case keyword == "host":
			applies = matchesList(arguments, r.alias)
		case keyword == "match":
			applies = r.matchesCriteria(arguments)
		case applies && keyword == "include":
			err = r.include(arguments, includeDir, depth+1)
		case applies:
			err = r.set(keyword, arguments[0])
		}
		if _, isLocated := errors.AsType[lineError](err); isLocated {
			return err
		}
		if err != nil {
			return lineError{fmt.Errorf("%s:%d: %w", file, index+1, err)}
		}
	}
	return nil
}

// lineError is an error that names its file and line.
type lineError struct{ error }

// splitLine returns a line's keyword in lower case, and its arguments without their quotes.
func splitLine(line string) (keyword string, arguments []string) {
	parts := directive.FindStringSubmatch(line)
	if parts == nil {
		return "", nil
	}
	for _, match := range argument.FindAllStringSubmatch(parts[2], -1) {
		if strings.HasPrefix(match[3], "#") {
			break
		}
		arguments = append(arguments, match[1]+match[2]+strings.ReplaceAll(match[3], `\ `, " "))
	}
	return strings.ToLower(parts[1]), arguments
}

func (r *reader) set(keyword, value string) error {
	switch keyword {
	case "hostname":
		r.hostName = cmp.Or(r.hostName, value)
	case "port":
		if _, err := strconv.ParseUint(value, 10, 16); err != nil {
			return fmt.Errorf("%q is not a port", value)
		}
		r.port = cmp.Or(r.port, value)
	case "user":
		r.login = cmp.Or(r.login, value)
	case "identitiesonly":
		r.identitiesOnly = cmp.Or(r.identitiesOnly, value)
	case "identityfile":
		if !strings.EqualFold(value, "none") {
			r.identityFiles = append(r.identityFiles, value)
		}
	}
	return nil
}

func (r *reader) include(patterns []string, includeDir string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("includes are more than %d deep", maxIncludeDepth)
	}
	for _, pattern := range patterns {
		pattern = r.expandHome(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(includeDir, pattern)
		}
		files, _ := filepath.Glob(pattern) // an invalid pattern matches nothing
		for _, file := range files {
			if err := r.readFile(file, includeDir, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

// matchesCriteria reports whether a Match line applies. A line with a criterion that Pawl does not evaluate, such as
// exec, never applies.
func (r *reader) matchesCriteria(words []string) bool {
	subjects := map[string]string{
		"host":         r.currentHostName(),
		"originalhost": r.alias,
		"user":         cmp.Or(r.login, "git"),
		"localuser":    r.localUser,
	}
	for len(words) >= 2 {
		criterion, isNegated := strings.CutPrefix(strings.ToLower(words[0]), "!")
		subject, isKnown := subjects[criterion]
		if !isKnown || matchesList(strings.Split(words[1], ","), subject) == isNegated {
			return false
		}
		words = words[2:]
	}
	return len(words) == 0 || strings.EqualFold(words[0], "all")
}

// matchesList reports whether a name matches one of the patterns, and none of those that start with "!".
func matchesList(patterns []string, name string) bool {
	matches := false
	for _, written := range patterns {
		pattern, isNegated := strings.CutPrefix(written, "!")
		isMatch, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // an invalid pattern matches nothing
		if isMatch && isNegated {
			return false
		}
		matches = matches || isMatch
	}
	return matches
}
