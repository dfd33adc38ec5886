package decide

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// Comparisons is the answer to a request.
type Comparisons struct {
	Each []*pawlv1.Comparison
	// Incomplete is true if some are still to come.
	Incomplete bool
}

// Selection is a release as a person names it.
type Selection struct {
	// Release is NAME or NAMESPACE/NAME. An empty field means all.
	Release, Cluster string
}

func (s Selection) has(r *pawlv1.Release) bool {
	return (s.Release == "" || s.Release == r.GetName() || s.Release == r.GetNamespace()+"/"+r.GetName()) && (s.Cluster == "" || s.Cluster == r.GetCluster())
}

// Diff compares releases with another version. to may be "": see DiffRequest.
func Diff(inputs Inputs, selection Selection, to string) Comparisons {
	targets := map[string]string{}
	if to == "" {
		unchecked := inputs
		unchecked.Preflights = nil
		unchecked.InGit = false
		unchecked.Controls = nil
		unchecked.Requests = &pawlv1.PullRequests{}
		for _, d := range Judge(unchecked).Decisions {
			targets[d.GetId()] = cmp.Or(d.GetTarget(), d.GetWithheld(), d.GetLatest())
		}
	}
	j := newJudge(inputs)
	var all Comparisons
	for _, release := range inputs.Inventory.GetReleases() {
		if !selection.has(release) {
			continue
		}
		m := j.memberOf(release)
		after := proto.CloneOf(release)
		after.Version = to
		after.Digest = ""
		if to == "" && targets[release.GetPinId()] != "" {
			after.Version = m.given(targets[release.GetPinId()])
		}
		if after.GetField() == pawlv1.PinField_PIN_FIELD_TAG {
			after.Version = strings.ReplaceAll(after.GetVersion(), "+", "_")
		}
		c := &pawlv1.Comparison{Release: refOf(release), From: release.GetVersion(), To: after.GetVersion(), Location: cmp.Or(release.GetPin(), release.GetLocation())}
		all.Each = append(all.Each, c)
		if after.GetVersion() == "" && release.GetSource() != nil {
			c.Error = cmp.Or(j.Scans[release.GetSource().GetId()].Error, "its source lists no version to compare with")
		} else if err := renderable(release); err != nil {
			c.Error = err.Error()
		} else if release.GetSource() == nil {
			c.Error = "its chart is a folder, which has no other version to compare with; see pawl check"
		} else {
			all.fill(c, j, m, Check{Before: release, After: release, From: m.runningWant(release), To: m.wantOf(after)}, max(m.modeFor(release, after), warn))
		}
	}
	return all
}

// Changes compares each release that differs from base, whoever changed it.
func Changes(inputs Inputs, base *pawlv1.Inventory) Comparisons {
	nameOf := func(r *pawlv1.Release) string { return path.Join(r.GetCluster(), r.GetNamespace(), r.GetName()) }
	j := newJudge(inputs)
	earlier := map[string]*pawlv1.Release{}
	for _, release := range base.GetReleases() {
		earlier[nameOf(release)] = release
	}
	var all Comparisons
	for _, after := range inputs.Inventory.GetReleases() {
		before := earlier[nameOf(after)]
		delete(earlier, nameOf(after))
		if before != nil && source.Written(before).GetId() == source.Written(after).GetId() && before.GetChartBlob() == after.GetChartBlob() && before.GetValuesDigest() == after.GetValuesDigest() {
			continue
		}
		c := &pawlv1.Comparison{Release: refOf(after), To: cmp.Or(after.GetVersion(), "*"), Location: cmp.Or(after.GetPin(), after.GetLocation())}
		m := j.memberOf(after)
		check := Check{Before: before, After: after}
		if before != nil {
			c.From = cmp.Or(before.GetVersion(), "*")
		}
		all.Each = append(all.Each, c)
		switch mode, err := m.modeFor(before, after), renderable(after); {
		case mode == off:
			c.Preflight = pawlv1.Preflight_PREFLIGHT_SKIPPED
		case err != nil && before == nil:
			c.Preflight = pawlv1.Preflight_PREFLIGHT_UNVERIFIED
			c.Unverified = []string{err.Error()}
		case err != nil:
			all.record(c, m, before, Answer{Verdict: &pawlv1.Verdict{NotCompared: err.Error()}}, mode)
		default:
			check.From, check.To = m.wantsBetween(before, after)
			all.fill(c, j, m, check, mode)
		}
	}
	for _, gone := range base.GetReleases() {
		if earlier[nameOf(gone)] != nil {
			all.Each = append(all.Each, &pawlv1.Comparison{
				Release: refOf(gone), From: cmp.Or(gone.GetVersion(), "*"), Location: gone.GetLocation(), Preflight: pawlv1.Preflight_PREFLIGHT_SKIPPED,
			})
		}
	}
	return all
}

// wantsBetween returns one want for both sides if only the values have changed. before may be nil.
func (m *member) wantsBetween(before, after *pawlv1.Release) (from, to *pawlv1.ArchiveRequest) {
	if before == nil || renderable(before) != nil {
		return nil, m.wantOf(after)
	}
	from = m.runningWant(before)
	if source.Written(before).GetId() == source.Written(after).GetId() && before.GetChartBlob() == after.GetChartBlob() {
		return from, from
	}
	return from, m.wantOf(after)
}

func renderable(release *pawlv1.Release) error {
	switch {
	case release.GetUnresolved() != nil:
		return errors.New(problem.String(release.GetUnresolved()))
	case release.GetSource() == nil && release.GetChartBlob() == "":
		return fmt.Errorf("the chart of %s is not from a chart repository, a registry or this repository, and Pawl renders only those", release.GetName())
	case release.GetPin() == nil && release.GetVersion() != "":
		return fmt.Errorf("the version of %s is unknown", release.GetName())
	}
	return nil
}

func (j *judge) memberOf(release *pawlv1.Release) *member {
	i := slices.IndexFunc(j.Inventory.GetPins(), func(pin *pawlv1.Pin) bool { return pin.GetId() == release.GetPinId() })
	return j.member(release, j.Inventory.GetPins()[i])
}

// wantOf leaves it to the scanner to find a version that no catalog here has.
func (m *member) wantOf(release *pawlv1.Release) *pawlv1.ArchiveRequest {
	if blob := release.GetChartBlob(); blob != "" {
		return &pawlv1.ArchiveRequest{Id: blob, Digest: blob, ArchiveBlob: blob}
	}
	if m.shelf != nil && release.GetSource().GetId() == m.GetSource().GetId() && release.GetChart() == m.GetChart() && m.shelf.byText[release.GetVersion()] != nil {
		return m.archiveOf(release.GetVersion(), release.GetDigest())
	}
	return source.Written(release)
}

func sizeBetween(before, after *pawlv1.Release) policy.Size {
	from, fromErr := policy.ParseVersion(before.GetVersion())
	to, toErr := policy.ParseVersion(after.GetVersion())
	if fromErr != nil || toErr != nil {
		return policy.Major
	}
	return policy.SizeOf(from, to)
}

func (m *member) modeFor(before, after *pawlv1.Release) mode {
	return m.terms[sizeBetween(before, after)].mode()
}

func (all *Comparisons) fill(c *pawlv1.Comparison, j *judge, m *member, check Check, mode mode) {
	check.Cluster = j.clusters[m.GetCluster()]
	check.WithDiff = true
	all.record(c, m, check.Before, j.Preflights.Ask(check), mode)
}

// record judges an answer as a decision would, and puts the result in the comparison.
func (all *Comparisons) record(c *pawlv1.Comparison, m *member, before *pawlv1.Release, answer Answer, mode mode) {
	f := m.assess(answer, c.GetTo(), sizeBetween(before, &pawlv1.Release{Version: c.GetTo()}), mode)
	c.Preflight = f.result
	c.Findings = f.findings
	c.Unverified = lists.Set(f.unverified)
	c.Diffs = answer.Verdict.GetDiffs()
	c.Error = f.err
	c.Refused = f.objection != ""
	all.Incomplete = all.Incomplete || f.isPending
}
