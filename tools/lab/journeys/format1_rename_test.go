package journeys

import (
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// The stored suspension knows the cluster only as prod. The cluster's folder is renamed before a newer Pawl first
// reads that suspension.
func TestAFormat1SuspensionFollowsARename(t *testing.T) {
	t.Parallel()
	f := restoreFormat1(t)
	work := t.TempDir()
	world.Git(t, work, "clone", "--quiet", f.forge.Dir, ".")
	world.Git(t, work, "mv", "clusters/prod", "clusters/production")
	world.Git(t, work, "commit", "--quiet", "--message", "Rename prod")
	world.Git(t, work, "push", "--quiet", "origin", "main")
	before := f.forge.Subjects()

	f.up(unpack(t, format1File(t, "data.tar.gz")))
	plan := decodeJSON[storedPlan](t, f.run("scan", "--wait", "-o", "json"))
	plan.expect(t, "production/shop", "held", "Incident (cluster prod is gone, and production may have its releases")
	plan.expect(t, "staging/search", "waiting", "freeze")
	if after := f.forge.Subjects(); !slices.Equal(after, before) {
		t.Errorf("committed %q during the suspension", after[len(before):])
	}

	f.run("resume", "--cluster", "prod")
	f.run("scan", "--wait")
	committed := f.forge.Subjects()[len(before):]
	if !slices.Contains(committed, "Update shop chart to 1.0.1") {
		t.Errorf("committed %q after the resume, want shop's update", committed)
	}
}
