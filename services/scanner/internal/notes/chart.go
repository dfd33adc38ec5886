package notes

import (
	"context"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes/releases"
)

// chartSearch looks for the releases of a chart's own versions.
type chartSearch struct {
	name string
	// versions has the target first.
	versions []string
	// appVersions has the application's version at each end of the range, where that is known.
	appVersions []string
}

// chartReleases is the result of a chartSearch.
type chartReleases struct {
	repository *releases.Repository
	owner      string
	// byVersion is keyed by the search's versions.
	byVersion map[string]release
}

// run returns the releases in the first repository that has any. The result's repository is nil if none has.
func (s chartSearch) run(ctx context.Context, repositories []*releases.Repository) chartReleases {
	isForCharts := func(repository *releases.Repository) bool { return isAboutCharts(repository.Name(), s.name) }
	for _, repository := range preferring(repositories, isForCharts) {
		if found := s.searchIn(ctx, repository); len(found.byVersion) > 0 {
			return found
		}
	}
	return chartReleases{}
}

// searchIn reads only the first page, to learn how the chart's tags are written, and asks for other versions by their
// tags. A repository of many charts may have thousands of releases, of which GitHub lists only the newest thousand.
func (s chartSearch) searchIn(ctx context.Context, repository *releases.Repository) chartReleases {
	raw, hasMore := repository.Page(ctx, 1)
	known := lists.Map(raw, parseRelease)
	examples := s.examples(repository, known)
	if len(examples) == 0 && hasMore {
		known = append(known, s.guessTarget(ctx, repository)...)
		examples = s.examples(repository, known)
	}
	for _, example := range examples {
		lookUp := func(version string) (release, bool) {
			wanted := parseTag(version)
			i := slices.IndexFunc(known, func(r release) bool {
				return r.tag.owner == example.owner && r.tag.isSameVersion(wanted)
			})
			if i >= 0 {
				return known[i], true
			}
			if !hasMore {
				return release{}, false
			}
			tagged, exists := repository.Tagged(ctx, example.start+strings.ReplaceAll(wanted.version, "_", "+"))
			return parseRelease(tagged), exists
		}
		// Tags that do not name the chart may be another chart's, so they must at least include the target.
		if _, hasTarget := lookUp(s.versions[0]); !hasTarget && !strings.Contains(example.owner, s.name) {
			continue
		}
		found := chartReleases{repository: repository, owner: example.owner, byVersion: map[string]release{}}
		for _, version := range s.versions {
			if r, exists := lookUp(version); exists {
				found.byVersion[version] = r
			}
		}
		if len(found.byVersion) > 0 {
			return found
		}
	}
	return chartReleases{}
}

// guessTarget asks for the target under the most common forms of a tag. It returns at most one release.
func (s chartSearch) guessTarget(ctx context.Context, repository *releases.Repository) []release {
	for _, start := range []string{s.name + "-", "helm-chart-", "chart-"} {
		if tagged, exists := repository.Tagged(ctx, start+strings.ReplaceAll(s.versions[0], "_", "+")); exists {
			return []release{parseRelease(tagged)}
		}
	}
	return nil
}

// examples returns the newest tag of each owner that may stand for the chart. The longest owner, which says the most,
// comes first.
func (s chartSearch) examples(repository *releases.Repository, known []release) []tag {
	var tags []tag
	for _, r := range known {
		isNew := !slices.ContainsFunc(tags, func(t tag) bool { return t.owner == r.tag.owner })
		if isNew && len(r.tag.numbers) > 0 && s.isChartsRelease(repository, r, known) {
			tags = append(tags, r.tag)
		}
	}
	weight := func(t tag) int {
		if strings.Contains(t.owner, s.name) {
			return len(t.owner) + len("helm-charts")
		}
		return len(t.owner)
	}
	slices.SortStableFunc(tags, func(a, b tag) int { return weight(b) - weight(a) })
	return tags
}

// isChartsRelease tells a release of the chart from a release of the application, whose tags may look the same.
func (s chartSearch) isChartsRelease(repository *releases.Repository, r release, known []release) bool {
	owner := r.tag.owner
	if owner != "" && owner != s.name {
		return hasOnlyChartWords(owner) || namesChart(owner, s.name)
	}
	if isAboutCharts(repository.Name(), s.name) {
		return true
	}
	isApplications := func(version string) bool { return slices.Contains(ownersOf(known, version), owner) }
	if slices.ContainsFunc(s.appVersions, isApplications) {
		return false
	}
	// An application's release may have the chart attached too, but then the two share their version.
	sharesVersion := slices.ContainsFunc(s.appVersions, func(version string) bool {
		return parseTag(version).isSameVersion(parseTag(s.versions[0]))
	})
	if owner == "" {
		return r.hasChartArchive(s.name) && !sharesVersion
	}
	return r.hasChartArchive(s.name) || !sharesVersion
}
