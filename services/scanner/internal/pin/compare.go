package pin

import (
	"cmp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// editedFleet is the result of building some trials.
type editedFleet struct {
	fleet    *gitops.Fleet
	releases []*release.Release
}

// compare returns the first way in which an edited fleet is not what the trials meant it to be, or "". Like the
// other comparisons in this file, it returns the rest of a sentence that starts with "a trial edit".
func (v Verifier) compare(edited editedFleet, trials []trial) string {
	if added := firstNewProblem(v.Fleet.Problems, edited.fleet.Problems); added != nil {
		return "breaks the build: " + problem.String(added)
	}
	haveSameName := func(a, b *release.Release) bool { return a.FullName() == b.FullName() }
	if !slices.EqualFunc(v.Releases, edited.releases, haveSameName) {
		return "changes which releases there are"
	}
	trialOf := map[*release.Release]*trial{}
	for i := range trials {
		for _, r := range trials[i].pin.releases {
			trialOf[r] = &trials[i]
		}
	}
	for i, before := range v.Releases {
		if failure := compareRelease(before, edited.releases[i], trialOf[before]); failure != "" {
			return failure
		}
	}
	return v.compareImages(edited, trials)
}

// firstNewProblem compares the number of problems in each file, because an edit may move lines and change what a
// message quotes.
func firstNewProblem(before, after []*pawlv1.Problem) *pawlv1.Problem {
	remaining := map[string]int{}
	for _, p := range before {
		remaining[p.GetLocation().GetFile()]++
	}
	for _, p := range after {
		remaining[p.GetLocation().GetFile()]--
		if remaining[p.GetLocation().GetFile()] < 0 {
			return p
		}
	}
	return nil
}

// compareRelease checks one release. t is the trial of the release's pin, or nil if that pin was not edited.
func compareRelease(before, after *release.Release, t *trial) string {
	switch {
	case before.ChartIdentity() != after.ChartIdentity():
		return "changes which chart " + before.FullName() + " uses"
	case t == nil:
		return checkUnchanged(before, after)
	default:
		return checkUpdated(before, after, t)
	}
}

func checkUnchanged(before, after *release.Release) string {
	switch {
	case before.Version.Text() != after.Version.Text() || before.Digest.Text() != after.Digest.Text():
		return "also changes the version of " + before.FullName()
	// The parent of an umbrella chart has the annotations of its dependencies, and no version for them to govern.
	case before.ChartPolicy() != after.ChartPolicy() && !before.IsParent():
		return "also changes the policy of " + before.FullName() +
			"; give its own releases pawl.dev/chart in a patch, and adopt again"
	}
	return ""
}

func checkUpdated(before, after *release.Release, t *trial) string {
	hasToken := strings.TrimPrefix(after.Version.Text(), "v") == t.pin.token()
	keepsOldDigest := t.pin.hasDigest() && before.Digest.Text() == after.Digest.Text()
	switch {
	case !hasToken || keepsOldDigest:
		return "does not reach " + before.FullName()
	case t.pin.Message.GetAdoption() != nil && after.Message.GetField() == pawlv1.PinField_PIN_FIELD_RANGE:
		return "leaves " + before.FullName() + " with another ref.semver"
	case after.ChartPolicy() != cmp.Or(before.ChartPolicy(), t.newPolicy):
		return "does not give " + before.FullName() + " the right policy"
	}
	return ""
}

// compareImages checks that the images of each edited pin have its tokens, and that no other image does.
func (v Verifier) compareImages(edited editedFleet, trials []trial) string {
	var imagePins []*Pin
	pinOf := map[*images.Use]*Pin{}
	for _, t := range trials {
		if t.pin.isImage() {
			imagePins = append(imagePins, t.pin)
		}
		for _, u := range t.pin.images {
			pinOf[u] = t.pin
		}
	}
	if len(imagePins) == 0 {
		return ""
	}
	for _, u := range v.Images {
		tree := edited.treeOf(u)
		tag := tree.At(u.Tag.Path).Text()
		p := pinOf[u]
		if p == nil {
			if slices.ContainsFunc(imagePins, func(other *Pin) bool { return strings.Contains(tag, other.token()) }) {
				return "also changes the image of " + u.FullName()
			}
			continue
		}
		lacksDigest := p.hasDigest() && !strings.Contains(tree.At(u.Digest.Path).Text(), p.Message.GetDigestToken())
		if tag != p.withTokens(u, u.Tag.Node) || lacksDigest {
			return "does not give " + u.FullName() + " just a new tag"
		}
	}
	return ""
}

// treeOf returns the edited values or object that correspond to those in which an image was found, or nil.
func (e editedFleet) treeOf(u *images.Use) *yamltree.Node {
	if u.Owner.Release != nil {
		return e.releases[u.Owner.ReleaseIndex].Tree(u.PostRenderer)
	}
	for _, cluster := range e.fleet.Clusters {
		if o := cluster.Find(u.Owner.Object.ID); cluster.Name == u.Message.GetCluster() && o != nil {
			return o.Node
		}
	}
	return nil
}
