// Package guards finds the rules, waves, freezes and cluster entries of a pawl.yaml that match nothing.
// A mistyped name in a restriction would leave releases unprotected that people believe to be protected.
package guards

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Fleet is what a pawl.yaml is checked against.
type Fleet struct {
	Inventory *pawlv1.Inventory
	// Subjects has every release's chart and every image, as matches see them.
	Subjects []policy.Subject
}

// Mismatch is one problem with a match. It is an error if nothing may be written until it is fixed.
type Mismatch struct {
	*pawlv1.Problem
	// GovernsRollback is true if the mistake might let through a rollback that should have been stopped.
	GovernsRollback bool
	// Ends is when the problem goes away by itself, or zero for never.
	Ends time.Time
}

// miss is a part of a match that fits nothing.
type miss struct {
	line int
	// cause says what does not match, and fix says what was probably meant.
	cause, fix string
	// isMistake is false if a release that has been removed, or is yet to be added, could explain the miss.
	isMistake bool
}

// checker checks one pawl.yaml against a fleet.
type checker struct {
	Fleet
	file *policy.File
	// guards has the guards to check, as activeGuards selects them.
	guards []policy.Guard
	// clusters includes the clusters that the inventory omits.
	clusters []*pawlv1.Cluster
	// names caches the result of namesFor, by the key of a match.
	names map[string][]string
}

// Check returns the problems of a file's matches. The default policy decides whether some rules are restrictions.
func Check(file *policy.File, defaults policy.Settings, fleet Fleet, now time.Time) []Mismatch {
	c := &checker{Fleet: fleet, file: file, clusters: clustersOf(fleet), names: map[string][]string{}}
	c.guards = c.activeGuards(defaults, now)
	var found []Mismatch
	for _, guard := range c.guards {
		for _, m := range c.missesOf(guard) {
			found = append(found, Mismatch{
				Problem:         m.problem(file, guard.Restricts),
				GovernsRollback: guard.GovernsRollback,
				Ends:            guard.Ends,
			})
		}
	}
	return append(found, c.checkEntries()...)
}

// activeGuards returns the guards that must match something. It leaves out optional guards and freezes that are over.
// Until a cluster has reported its contents, it also leaves out the guards for what only a cluster has.
func (c *checker) activeGuards(defaults policy.Settings, now time.Time) []policy.Guard {
	hasReport := slices.ContainsFunc(c.clusters, func(cluster *pawlv1.Cluster) bool {
		return cluster.GetContentsBlob() != ""
	})
	return slices.DeleteFunc(c.file.Guards(defaults), func(guard policy.Guard) bool {
		isOver := !guard.Ends.IsZero() && !now.Before(guard.Ends)
		awaitsReport := guard.IsClusterOnly && !hasReport
		return guard.Optional || isOver || awaitsReport
	})
}

// problem returns an error for a mistake in a restriction, and a warning for any other miss.
func (m miss) problem(file *policy.File, restricts bool) *pawlv1.Problem {
	at := file.At(m.line)
	message := m.cause + "; " + m.fix
	if !strings.HasSuffix(message, "?") {
		message += "."
	}
	message += " If that is intended, add optional: true"
	if restricts && m.isMistake {
		return problem.Error(at, message)
	}
	return problem.Warning(at, message)
}

// missesOf returns the parts of a guard's match that fit nothing.
func (c *checker) missesOf(guard policy.Guard) []miss {
	misses := c.findMisses(guard)
	if len(misses) > 0 && c.isEmptyWave(guard) {
		for i := range misses {
			misses[i].isMistake = true
		}
	}
	return misses
}

// isEmptyWave reports whether a wave's names select no release, so that the later waves would not wait for it.
// A wave that names only clusters is checked against the clusters, as a cluster may have no release yet.
func (c *checker) isEmptyWave(guard policy.Guard) bool {
	withoutClusters := guard.Match
	withoutClusters.Cluster = nil
	withoutClusters.Labels = nil
	if guard.Wave == nil || !hasSelectors(withoutClusters) {
		return false
	}
	return c.selectedBy(guard.Match) == nil && !c.maySelectOmitted(guard.Match)
}

// findMisses returns a miss for each name or label that fits nothing. If each of them fits something, the match may
// still select no release, and then the miss is for the match as a whole.
func (c *checker) findMisses(guard policy.Guard) []miss {
	misses := slices.Concat(c.clusterMisses(guard), c.nameMisses(guard))
	if len(misses) > 0 || !hasSelectors(guard.Match) {
		return misses
	}
	selected := c.selectedBy(guard.Match)
	switch {
	case len(selected) > 0 && guard.Wave != nil:
		return c.shadowMisses(guard, selected)
	case len(selected) > 0 || c.maySelectOmitted(guard.Match):
		return nil
	}
	m := miss{
		line:  guard.Line,
		cause: fmt.Sprintf("this %s matches no release", guard.Noun),
		fix:   "check its match against pawl list",
	}
	if fix := cmp.Or(c.suggestNamespace(guard.Match), c.explainPathOfOtherCluster(guard.Match)); fix != "" {
		m.fix = fix
		m.isMistake = true
	}
	return []miss{m}
}

func hasSelectors(m policy.Match) bool {
	return hasClusterSelectors(m) ||
		m.Namespace != nil || m.Release != nil || m.Chart != nil || m.Image != nil || m.Path != nil
}

func hasClusterSelectors(m policy.Match) bool { return m.Cluster != nil || len(m.Labels) > 0 }

// selectedBy returns the subjects that a match fits for some size of update.
func (c *checker) selectedBy(match policy.Match) []*policy.Subject {
	match.Update = nil
	var selected []*policy.Subject
	for i := range c.Subjects {
		if match.Matches(c.Subjects[i]) {
			selected = append(selected, &c.Subjects[i])
		}
	}
	return selected
}

// maySelectOmitted reports whether a match may be for something that exists, and that the inventory does not list.
func (c *checker) maySelectOmitted(m policy.Match) bool {
	if slices.ContainsFunc(slices.Concat(m.Release, m.Namespace, m.Chart, m.Image, m.Path), c.isOmitted) {
		return true
	}
	for _, cluster := range c.clusters {
		// An omitted cluster counts only for a match that selects by cluster.
		isOmitted := hasClusterSelectors(m) && slices.Contains(c.Inventory.GetOmitted().GetClusters(), cluster)
		mayLackReleases := isOmitted || cluster.GetIncomplete() != nil || cluster.GetOtherRevision() != ""
		if mayLackReleases && m.MatchesCluster(cluster.GetName(), cluster.GetLabels()) {
			return true
		}
	}
	return false
}

// isOmitted reports whether a pattern matches something that the scanner has left out of the inventory.
func (c *checker) isOmitted(pattern policy.Glob) bool {
	return slices.Contains(c.Inventory.GetOmitted().GetPatterns(), string(pattern))
}

// suggestNamespace returns a fix if a match has the wrong namespace for its release, and otherwise "".
func (c *checker) suggestNamespace(m policy.Match) string {
	both := policy.Match{Release: m.Release, Namespace: m.Namespace}
	if m.Release == nil || m.Namespace == nil || c.selectedBy(both) != nil {
		return ""
	}
	named := c.selectedBy(policy.Match{Release: m.Release})
	if named == nil {
		return ""
	}
	return fmt.Sprintf("%s is in another namespace; did you mean %q?", named[0].Release, named[0].Namespace)
}

// shadowMisses returns a miss for a wave whose releases all belong to earlier waves. That is a mistake if the earlier
// wave has other releases too, because the wave's releases then move together with those that they should follow.
func (c *checker) shadowMisses(guard policy.Guard, selected []*policy.Subject) []miss {
	hasRelease := slices.ContainsFunc(selected, func(s *policy.Subject) bool { return c.file.WaveOf(*s) == guard.Wave })
	if hasRelease || c.maySelectOmitted(guard.Match) {
		return nil
	}
	earlier := c.file.WaveOf(*selected[0])
	isEarlierWider := slices.ContainsFunc(c.Subjects, func(s policy.Subject) bool {
		return c.file.WaveOf(s) == earlier && !guard.Match.Matches(s)
	})
	return []miss{{
		line:      guard.Line,
		cause:     fmt.Sprintf("wave %s is empty, as a release is in the first wave that matches it", guard.Wave.Name),
		fix:       fmt.Sprintf("narrow the match of wave %s", earlier.Name),
		isMistake: isEarlierWider,
	}}
}
