package propose_test

import (
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// withOnePlace has two applications whose images are due, as a run without a store sees them. Each number says how
// many days ago a tag was built: those of b are 1.0.1 and 1.0.2, and that of f is 1.1.0.
func withOnePlace(olderOfB, newerOfB, ofF int) *decidetest.Fixture {
	f := decidetest.Template().WithForge().Rules("{images: major, delivery: pull-request}").
		AddOwning("prod", "books").AddOwnImage("b", "1.0.0", "1.0.0 1.0.1 1.0.2").
		AddOwning("prod", "films").AddOwnImage("f", "1.0.0", "1.0.0 1.1.0")
	f.PullRequests.Limit = 1
	ages := map[*pawlv1.Version]int{tagOf(f, "b", 1): olderOfB, tagOf(f, "b", 2): newerOfB, tagOf(f, "f", 1): ofF}
	for tag, age := range ages {
		tag.Created = decidetest.DaysAgo(age)
		tag.FirstSeen = decidetest.DaysAgo(0)
		tag.PredatesFirstScan = true
	}
	return f
}

func tagOf(f *decidetest.Fixture, image string, i int) *pawlv1.Version {
	return f.Scans[image].Catalogs.GetCatalogs()[0].GetVersions()[i]
}

func TestTheUpdateThatHasWaitedLongestGoesFirst(t *testing.T) {
	t.Run("by the publisher's date", func(t *testing.T) {
		expectList(t, requestsOf(withOnePlace(3, 2, 9).Plan()), "f")
		expectList(t, requestsOf(withOnePlace(9, 8, 3).Plan()), "b")
	})
	t.Run("a newer version does not start the wait again", func(t *testing.T) {
		expectList(t, requestsOf(withOnePlace(9, 1, 3).Plan()), "b")
	})
	t.Run("an installation goes by when it saw the version", func(t *testing.T) {
		f := withOnePlace(3, 2, 900)
		tagOf(f, "f", 1).PredatesFirstScan = false
		tagOf(f, "f", 1).FirstSeen = decidetest.DaysAgo(1)
		expectList(t, requestsOf(f.Plan()), "b")
	})
	t.Run("a date is read only if the order matters", func(t *testing.T) {
		f := withOnePlace(3, 2, 9)
		unread := tagOf(f, "f", 1)
		unread.Created = nil
		unread.Inspected = false
		result := f.Plan()
		expectList(t, requestsOf(result))
		var dated []string
		for _, request := range result.Digests {
			if request.GetCreated() {
				dated = append(dated, request.GetTag())
			}
		}
		expectList(t, lists.Set(dated), "1.0.1", "1.1.0")
		if !result.Incomplete {
			t.Error("the round does not wait for the date")
		}

		f.PullRequests.Limit = 2
		expectList(t, requestsOf(f.Plan()), "b", "f")
	})
	t.Run("a date that cannot be read stops nothing", func(t *testing.T) {
		f := withOnePlace(9, 8, 3)
		unreadable := tagOf(f, "b", 1)
		unreadable.Created = nil
		unreadable.Inspected = false
		unreadable.DigestError = "502"
		expectList(t, requestsOf(f.Plan()), "f")
	})
}
