package helm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"
)

// ReleaseNotes returns what the chart says has changed since an earlier version, and a link to more. earlier may be
// nil.
func (c *Chart) ReleaseNotes(earlier *Chart) (notes, link string) {
	metadata := c.loaded.Metadata
	notes = cmp.Or(c.changelogSince(earlier), formatChanges(metadata.Annotations["artifacthub.io/changes"]))
	firstSource := cmp.Or(metadata.Sources...)
	link = cmp.Or(findChangelogLink(metadata.Annotations["artifacthub.io/links"]), firstSource, metadata.Home)
	return notes, link
}

// findChangelogLink returns the first of Artifact Hub's links whose name suggests release notes, or "".
func findChangelogLink(annotation string) string {
	for _, link := range parseLinks(annotation) {
		name := strings.ToLower(link.Name)
		isChangelog := strings.Contains(name, "change") || strings.Contains(name, "release")
		if isChangelog && link.URL != "" {
			return link.URL
		}
	}
	return ""
}

// namedLink is an entry of artifacthub.io/links.
type namedLink struct{ Name, URL string }

func parseLinks(annotation string) []namedLink {
	var links []namedLink
	_ = yaml.Unmarshal([]byte(annotation), &links) // If the annotation is malformed, the caller has other links.
	return links
}

// formatChanges turns Artifact Hub's list of changes into a Markdown list. The changes are either objects or strings.
// An annotation in neither form is returned as it is.
func formatChanges(annotation string) string {
	var items []string
	var changes []struct{ Kind, Description string }
	if err := yaml.Unmarshal([]byte(annotation), &changes); err == nil {
		for _, change := range changes {
			items = append(items, strings.TrimPrefix(change.Kind+": "+change.Description, ": "))
		}
	} else if err := yaml.Unmarshal([]byte(annotation), &items); err != nil {
		return annotation
	}
	if len(items) == 0 {
		return ""
	}
	return "- " + strings.Join(items, "\n- ")
}

// changelogSince returns the entries of CHANGELOG.md from the chart's own version down to the earlier version, which
// it leaves out. It returns "" if there is no entry for the chart's own version.
func (c *Chart) changelogSince(earlier *Chart) string {
	isChangelog := func(file *chart.File) bool { return strings.EqualFold(file.Name, "CHANGELOG.md") }
	i := slices.IndexFunc(c.loaded.Files, isChangelog)
	if i < 0 {
		return ""
	}
	lines := strings.Split(string(c.loaded.Files[i].Data), "\n")
	start := slices.IndexFunc(lines, versionHeadingPattern(c.loaded.Metadata.Version).MatchString)
	if start < 0 {
		return ""
	}
	lines = lines[start:]
	if earlier != nil {
		earlierHeading := versionHeadingPattern(earlier.loaded.Metadata.Version)
		if end := slices.IndexFunc(lines[1:], earlierHeading.MatchString); end >= 0 {
			lines = lines[:end+1]
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// versionHeadingPattern matches a Markdown heading whose first number is the given version. It must be the first,
// because the heading of another version may link to a comparison with this version.
func versionHeadingPattern(version string) *regexp.Regexp {
	version = strings.TrimPrefix(version, "v")
	return regexp.MustCompile(`^#+[^\d]*` + regexp.QuoteMeta(version) + `($|[^\w.+-])`)
}
