package body_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
)

func FuzzTheMarkerSurvivesAnyBody(f *testing.F) {
	seeds := []string{
		"",
		"<!-- pawl:1 EAE= -->\n\ntext <!-- pawl:1 GAE= -->",
		"<!-- pawl:1 = -->",
		"--> <!-- pawl:2 AA== -->",
	}
	for _, seed := range seeds {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, untrusted string) {
		want := body.ReadMarker(before)
		want.Group = strings.ToValidUTF8(untrusted, "?")
		want.Versions = []*pawlv1.Proposed{{Name: want.GetGroup()}}
		if got := body.ReadMarker(body.PrependNote(before, want, untrusted)); !proto.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
