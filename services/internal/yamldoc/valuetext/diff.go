package valuetext

import (
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// credential matches the value of a key whose name ends in a word for a credential. A variable or an alias is no
// credential, and neither is the start of a block, a map or a list.
var credential = regexp.MustCompile(
	`(?im)((?:password|passwd|passphrase|token|(?:api|access|secret|private)[-_]?key|client[-_]?secret)["']?: +)` +
		`(?:"[^"$\n][^"\n]*"|'[^'$\n][^'\n]*'|[^\s"'$*&#|>{\[][^\n]*)`)

// Diff returns a unified diff of one file, with the given number of unchanged lines around each change. It is for
// people to read, so it has no byte order mark and no carriage returns. It also goes to chat, whose readers may have
// no access to git, so it hides what looks like a credential. before is nil for a new file.
func Diff(file string, before, after []byte, contextLines int) (string, error) {
	oldName := "a/" + file
	if before == nil {
		oldName = "/dev/null"
	}
	oldText := forDisplay(before)
	return udiff.ToUnified(oldName, "b/"+file, oldText, udiff.Lines(oldText, forDisplay(after)), contextLines)
}

func forDisplay(content []byte) string {
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return credential.ReplaceAllString(text, "${1}(hidden)")
}
