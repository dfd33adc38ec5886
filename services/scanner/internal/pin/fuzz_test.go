package pin

import (
	"regexp"
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

func FuzzAFollowerLineGivesOnlyWholeVersions(f *testing.F) {
	for _, seed := range []string{
		"url: https://a.example/v1.4.2/crds-1.4.2.yaml ",
		"11.4.2 1.4.20 1.4.2.1 1.4.2-rc.1",
		"1.4.21.4.2",
	} {
		f.Add(seed)
	}
	whole := regexp.MustCompile(`^\d+(\.\d+)*$`)
	f.Fuzz(func(t *testing.T, text string) {
		content := "first\n" + text
		line := followerLine{file: &origin.File{Content: []byte(content)}, start: len("first\n"), end: len(content)}
		for _, span := range line.versionSpans(&Pin{version: Place{span: &pawlv1.Span{Value: "v1.4.2"}}}) {
			from := int(span.GetOffset())
			to := int(span.GetOffset()) + len(span.GetText())
			widerRanges := [][2]int{{from - 2, to}, {from - 1, to}, {from, to + 1}, {from, to + 2}}
			isPart := slices.ContainsFunc(widerRanges, func(wider [2]int) bool {
				return wider[1] <= len(content) && whole.MatchString(content[wider[0]:wider[1]])
			})
			if content[from:to] != "1.4.2" || isPart {
				t.Errorf("got %v", span)
			}
		}
	})
}
