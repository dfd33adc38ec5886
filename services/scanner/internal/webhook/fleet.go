package webhook

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// startScanTimeout limits how long starting a scan may take. The scan itself runs on after that.
const startScanTimeout = 10 * time.Second

// Fleet holds the repositories and sources that a payload can select, and the means to scan them.
type Fleet struct {
	Targets []config.Target
	// Needs returns the sources that a repository uses.
	Needs func(repositoryID string) []*pawlv1.SourceNeed
	// FetchedURL returns a source's address after mirrors are applied.
	FetchedURL func(*pawlv1.Source) string
	// StartScan starts a scan.
	StartScan func(context.Context, ScanRequest) error
}

// ScanRequest is a request to scan repositories, and some or all of their sources.
type ScanRequest struct {
	Targets    []config.Target
	SourceIDs  []string
	AllSources bool
}

// topic is the reason to scan a repository. Topics are debounced separately, so that frequent events from a
// repository's CI do not delay the scan after a push.
type topic int

const (
	topicBranch topic = iota
	topicPullRequests
	topicSource
	topicEverything
)

// subject is one thing to scan, and the unit of debouncing.
type subject struct {
	repositoryID string
	topic        topic
	// sourceID is set for topicSource.
	sourceID string
}

// selection is what one event asks for.
type selection struct {
	subjects []subject
	// unknown lists the names in the event that match nothing in the fleet.
	unknown []string
}

// selectOrUnknown selects the subjects that were found for name. If there are none, it reports name as unknown.
func selectOrUnknown(name string, subjects []subject) selection {
	if len(subjects) == 0 {
		return selection{unknown: []string{name}}
	}
	return selection{subjects: subjects}
}

func (s *selection) add(other selection) {
	s.subjects = append(s.subjects, other.subjects...)
	s.unknown = append(s.unknown, other.unknown...)
}

// repositorySubjects returns a subject for each repository that matches.
func (f Fleet) repositorySubjects(about topic, matches func(*pawlv1.Repository) bool) []subject {
	var subjects []subject
	for _, target := range f.Targets {
		if matches(target.Repository) {
			subjects = append(subjects, subject{repositoryID: target.Repository.GetId(), topic: about})
		}
	}
	return subjects
}

// sourceSubjects returns a subject for each source that matches, in each repository that uses the source.
func (f Fleet) sourceSubjects(matches func(*pawlv1.SourceNeed) bool) []subject {
	var subjects []subject
	for _, target := range f.Targets {
		id := target.Repository.GetId()
		for _, need := range f.Needs(id) {
			if matches(need) {
				sourceID := need.GetSource().GetId()
				subjects = append(subjects, subject{repositoryID: id, topic: topicSource, sourceID: sourceID})
			}
		}
	}
	return subjects
}

// sourcePaths returns a source's path before and after mirrors are applied.
func (f Fleet) sourcePaths(source *pawlv1.Source) []string {
	return []string{pathOf(source.GetAddress()), pathOf(f.FetchedURL(source))}
}

// pathOf returns an address's path in lower case. Addresses are compared without their hosts, because Pawl and a
// sender often know a host by different names.
func pathOf(address string) string {
	parsed, err := weburl.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(strings.Trim(parsed.Path, "/"))
}

// hasPathSuffix reports whether path ends with the segments of suffix. A forge may be served under a path prefix.
func hasPathSuffix(path, suffix string) bool {
	return strings.HasSuffix("/"+path, "/"+strings.ToLower(suffix))
}

// startScans starts at most two scans: one for the subjects that need all their sources scanned, and one for the
// rest. The repositories of a scan share its list of sources, so that each source is scanned once.
func (f Fleet) startScans(ctx context.Context, subjects []subject) error {
	ctx, cancel := context.WithTimeout(ctx, startScanTimeout)
	defer cancel()
	var full, partial []subject
	var sourceIDs []string
	for _, s := range subjects {
		if s.topic == topicEverything {
			full = append(full, s)
		} else {
			partial = append(partial, s)
		}
		if s.topic == topicSource {
			sourceIDs = append(sourceIDs, s.sourceID)
		}
	}
	var errs []error
	for _, scan := range []ScanRequest{
		{Targets: f.targetsOf(full), AllSources: true},
		{Targets: f.targetsOf(partial), SourceIDs: lists.Set(sourceIDs)},
	} {
		if len(scan.Targets) > 0 {
			errs = append(errs, f.StartScan(ctx, scan))
		}
	}
	return errors.Join(errs...)
}

// targetsOf returns the targets that the subjects belong to.
func (f Fleet) targetsOf(subjects []subject) []config.Target {
	ids := map[string]bool{}
	for _, s := range subjects {
		ids[s.repositoryID] = true
	}
	return slices.DeleteFunc(slices.Clone(f.Targets), func(target config.Target) bool {
		return !ids[target.Repository.GetId()]
	})
}
