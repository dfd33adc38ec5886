package notes

import (
	"context"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes/releases"
)

// maxPages bounds how far back a repository's releases are listed.
const maxPages = 5

// release is a forge's release with its parsed tag.
type release struct {
	releases.Release
	tag tag
}

func parseRelease(raw releases.Release) release { return release{Release: raw, tag: parseTag(raw.Tag)} }

// hasChartArchive reports whether a packaged chart is attached that has this name and the release's version.
func (r release) hasChartArchive(name string) bool {
	return slices.ContainsFunc(r.Archives, func(file string) bool {
		packaged := parseTag(strings.TrimSuffix(file, ".tgz"))
		return packaged.owner == name && packaged.isSameVersion(r.tag)
	})
}

// applicationSearch looks for the releases of a program: an image, or the application that a chart installs.
type applicationSearch struct {
	subject pawlv1.NotesSubject
	// name is the chart's name, or the last part of the image's.
	name     string
	from, to string
	// listed has the target and the tags in between. They match a release even if they are not final versions.
	listed []string
	// chartTags has the owner of the chart's tags by the address of their repository, if those tags were found.
	chartTags map[string]string
}

// run returns the notes from the first repository that has a release for the target, or nil.
func (s applicationSearch) run(ctx context.Context, repositories []*releases.Repository) *pawlv1.NotesRange {
	for _, repository := range preferring(repositories, s.isNamedLike) {
		if isAboutCharts(repository.Name(), s.name) {
			continue
		}
		all, isPartial := s.list(ctx, repository)
		owner, isFound := s.chooseOwner(repository, all)
		if !isFound {
			continue
		}
		inRange := slices.DeleteFunc(all, func(r release) bool { return r.tag.owner != owner || !s.covers(r.tag) })
		slices.SortStableFunc(inRange, func(a, b release) int { return newestFirst(a.tag, b.tag) })
		inRange = slices.CompactFunc(inRange, func(a, b release) bool { return a.tag.isSameVersion(b.tag) })
		notes := &pawlv1.NotesRange{
			Subject: s.subject, From: s.from, To: s.to, Link: repository.ListLink(), IsPartial: isPartial,
		}
		for _, r := range inRange {
			addVersion(notes, r.tag.version, r.Text, repository.Link(r.Tag))
		}
		return notes
	}
	return nil
}

func (s applicationSearch) isNamedLike(repository *releases.Repository) bool {
	return strings.Contains(repository.Name(), s.name) || strings.Contains(s.name, repository.Name())
}

// covers reports whether a release is above the version in git, and at most the target.
func (s applicationSearch) covers(candidate tag) bool {
	if slices.ContainsFunc(s.listed, func(version string) bool { return candidate.isSameVersion(parseTag(version)) }) {
		return true
	}
	from := parseTag(s.from)
	to := parseTag(s.to)
	isComparable := candidate.isFinal() && len(from.numbers) > 0 && len(to.numbers) > 0
	return isComparable && candidate.compareTo(from) > 0 && candidate.compareTo(to) <= 0
}

// list reads pages until one adds nothing after both ends of the range were seen. It cannot stop at the version in
// git, because forges order releases by date, and a new major may be older than the last patch of the old major.
func (s applicationSearch) list(ctx context.Context, repository *releases.Repository) (all []release, isPartial bool) {
	for number := 1; number <= maxPages; number++ {
		raw, hasNext := repository.Page(ctx, number)
		page := lists.Map(raw, parseRelease)
		all = append(all, page...)
		hasBothEnds := len(ownersOf(all, s.from)) > 0 && len(ownersOf(all, s.to)) > 0
		addsNothing := !slices.ContainsFunc(page, func(r release) bool { return s.covers(r.tag) })
		if !hasNext || (hasBothEnds && addsNothing) {
			return all, false
		}
	}
	return all, true
}

// ownersOf returns the distinct owners of the releases that stand for a version.
func ownersOf(all []release, version string) []string {
	wanted := parseTag(version)
	var owners []string
	for _, r := range all {
		isChart := r.tag.owner != "" && r.hasChartArchive(r.tag.owner)
		if r.tag.standsFor(wanted) && !isChart {
			owners = append(owners, r.tag.owner)
		}
	}
	return lists.Set(owners)
}

// chooseOwner returns the owner of the program's tags. A matching number may be chance, so it takes either a matching
// name or a release for each end of the range.
func (s applicationSearch) chooseOwner(repository *releases.Repository, all []release) (string, bool) {
	chartOwner, hasChartTags := s.chartTags[repository.Address()]
	owners := slices.DeleteFunc(ownersOf(all, s.to), func(owner string) bool {
		return isAboutCharts(owner, s.name) || (hasChartTags && owner == chartOwner)
	})
	switch {
	case slices.Contains(owners, s.name):
		return s.name, true
	case slices.Contains(owners, "") && s.isNamedLike(repository):
		return "", true
	}
	earlierOwners := ownersOf(all, s.from)
	owners = slices.DeleteFunc(owners, func(owner string) bool { return !slices.Contains(earlierOwners, owner) })
	if len(owners) == 1 || slices.Contains(owners, "") {
		return owners[0], true // the owners are sorted, so "" is first
	}
	return "", false
}

// preferring returns the repositories that meet a condition, followed by the others.
func preferring(all []*releases.Repository, isPreferred func(*releases.Repository) bool) []*releases.Repository {
	var first, rest []*releases.Repository
	for _, repository := range all {
		if isPreferred(repository) {
			first = append(first, repository)
		} else {
			rest = append(rest, repository)
		}
	}
	return append(first, rest...)
}
