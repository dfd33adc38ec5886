package dispatch

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
)

func TestAnImageIsNotLookedUpOnANewHost(t *testing.T) {
	known, err := source.ForImage("registry.example/shop/api")
	if err != nil {
		t.Fatal(err)
	}
	s := &Scheduler{archiveRequests: map[string]*pawlv1.ArchiveRequest{}}
	s.LimitImageLookUps([]*pawlv1.Source{known, nil})

	image := &pawlv1.AssumedImage{Repository: "registry.example:5000/shop/api", Tag: "1"}
	answer := s.withAssumedImages(&pawlv1.Verdict{AssumedImages: []*pawlv1.AssumedImage{image}})
	if len(s.archiveRequests) > 0 || answer.Verdict.GetNotCompared() == "" {
		t.Errorf("got the requests %v and the verdict %v", s.archiveRequests, answer.Verdict)
	}
	if !s.mayLookUpImageIn(&pawlv1.Source{Address: "oci://registry.example/other"}) {
		t.Error("another image on a known host may not be looked up")
	}
}
