package valuetext

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Diff returns a unified diff of one file, with the given number of unchanged lines around each change. It is for
// people to read, so it has no byte order mark and no carriage returns. before is nil for a new file.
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
	return text
}
