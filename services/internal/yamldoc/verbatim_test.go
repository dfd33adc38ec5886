package yamldoc_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

func TestApplyWithVerbatimEdits(t *testing.T) {
	const content = "tag: v1 # v1\n"
	verbatim := func(offset int64, old, text string) *pawlv1.Edit {
		return &pawlv1.Edit{Span: &pawlv1.Span{Offset: offset, Text: old, Value: old}, Value: text, Verbatim: true}
	}
	version := func(offset int64) *pawlv1.Edit {
		return &pawlv1.Edit{Span: &pawlv1.Span{Offset: offset, Text: "v1", Value: "v1"}, Value: "v2"}
	}
	create := func(text string) *pawlv1.Edit { return &pawlv1.Edit{Value: text, Verbatim: true, CreatesFile: true} }
	addA := verbatim(0, "", "a: 1\n")
	type edits = []*pawlv1.Edit
	for _, test := range []struct {
		name, content string
		edits         edits
		want, wantErr string
	}{
		{"insertion at an edit", content, edits{verbatim(0, "tag", "t"), version(5), addA}, "a: 1\nt: v2 # v1\n", ""},
		{"repeated insertion", content, edits{addA, verbatim(0, "", "b: 1\n"), addA}, "a: 1\nb: 1\n" + content, ""},
		{"version outside its scalar", content, edits{addA, version(10)}, "", "more than the version"},
		{"insertion in a version", content, edits{version(5), verbatim(6, "", "x")}, "", "is not at byte 6"},
		{"key added twice", content, edits{addA, verbatim(13, "", "a: 2\n")}, "", "is already set"},
		{"broken YAML", content, edits{verbatim(0, "", "[")}, "", "invalid YAML"},
		{"new file", "", edits{create("a: 1\n"), create("a: 1\n")}, "a: 1\n", ""},
		{"new file that exists", content, edits{create("a: 1\n")}, "", "exists already"},
		{"two new files", "", edits{create("a: 1\n"), create("a: 2\n")}, "", "other edits"},
		{"broken new file", "", edits{create("[")}, "", "invalid YAML"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := yamldoc.Apply([]byte(test.content), test.edits)
			if (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Fatalf("got the error %v, want %q", err, test.wantErr)
			}
			if string(got) != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
