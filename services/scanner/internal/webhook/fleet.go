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

const sweepTimeout = 10 * time.Second

// Fleet is all that a payload can select among.
type Fleet struct {
	Targets []config.Target
	// Needs returns the sources that a repository uses.
	Needs func(repositoryID string) []*pawlv1.SourceNeed
	// FetchedURL is a source's address after mirrors.
	FetchedURL func(*pawlv1.Source) string
	Sweep      func(context.Context, Sweep) error
}

// Sweep is a look at repositories, and at some or all of their sources.
type Sweep struct {
	Targets    []config.Target
	SourceIDs  []string
	AllSources bool
}

// topic keeps apart the reasons to look at one repository, so that the chatter of its CI delays no push.
type topic int

const (
	branch topic = iota
	pullRequests
	oneSource
	everything
)

// subject is one thing to look at, and the unit of debouncing.
type subject struct {
	repositoryID string
	topic        topic
	sourceID     string
}

// selection is what one event asks for.
type selection struct {
	subjects []subject
	// unknown is what the event named in vain.
	unknown []string
}

func found(name string, subjects []subject) selection {
	if len(subjects) == 0 {
		return selection{unknown: []string{name}}
	}
	return selection{subjects: subjects}
}

func (s *selection) add(other selection) {
	s.subjects = append(s.subjects, other.subjects...)
	s.unknown = append(s.unknown, other.unknown...)
}

func (f Fleet) repositories(about topic, fits func(*pawlv1.Repository) bool) []subject {
	var subjects []subject
	for _, target := range f.Targets {
		if fits(target.Repository) {
			subjects = append(subjects, subject{repositoryID: target.Repository.GetId(), topic: about})
		}
	}
	return subjects
}

func (f Fleet) sources(fits func(*pawlv1.SourceNeed) bool) []subject {
	var subjects []subject
	for _, target := range f.Targets {
		id := target.Repository.GetId()
		for _, need := range f.Needs(id) {
			if fits(need) {
				subjects = append(subjects, subject{id, oneSource, need.GetSource().GetId()})
			}
		}
	}
	return subjects
}

// paths returns a source's path before and after mirrors.
func (f Fleet) paths(source *pawlv1.Source) []string {
	return []string{pathOf(source.GetAddress()), pathOf(f.FetchedURL(source))}
}

// pathOf drops the host, which Pawl and a sender often know by different names.
func pathOf(address string) string {
	parsed, err := weburl.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(strings.Trim(parsed.Path, "/"))
}

// endsWith allows for a forge that is served below a path.
func endsWith(path, tail string) bool { return strings.HasSuffix("/"+path, "/"+strings.ToLower(tail)) }

func (f Fleet) sweep(ctx context.Context, subjects []subject) error {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	var errs []error
	// One sweep has one scope, which all its repositories share, so that a source is scanned once.
	for _, isWhole := range []bool{true, false} {
		sweep := Sweep{AllSources: isWhole}
		ids := map[string]bool{}
		for _, s := range subjects {
			if (s.topic == everything) != isWhole {
				continue
			}
			ids[s.repositoryID] = true
			if s.topic == oneSource {
				sweep.SourceIDs = append(sweep.SourceIDs, s.sourceID)
			}
		}
		sweep.SourceIDs = lists.Set(sweep.SourceIDs)
		sweep.Targets = slices.DeleteFunc(slices.Clone(f.Targets), func(t config.Target) bool { return !ids[t.Repository.GetId()] })
		if len(sweep.Targets) > 0 {
			errs = append(errs, f.Sweep(ctx, sweep))
		}
	}
	return errors.Join(errs...)
}
