package helm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"
)

// About is what a chart's archive says of the chart's origin and of its changes. All of it is untrusted.
type About struct {
	Name, AppVersion, Description string
	// Addresses has the URLs that may point into a source repository, best first.
	Addresses []string
	// Changes is artifacthub.io/changes as a Markdown list.
	Changes string

	changelog string
}

// ReadAbout reads a chart's archive without loading its templates or its subcharts.
func ReadAbout(archive []byte) (About, error) {
	files, err := Unpack(archive)
	if err != nil {
		return About{}, err
	}
	var metadata chart.Metadata
	if err := yaml.Unmarshal(files["Chart.yaml"], &metadata); err != nil {
		return About{}, fmt.Errorf("its Chart.yaml is invalid: %w", err)
	}
	about := About{
		Name:        metadata.Name,
		AppVersion:  metadata.AppVersion,
		Description: strings.TrimSpace(metadata.Description),
		Addresses:   append(metadata.Sources, metadata.Annotations["org.opencontainers.image.source"], metadata.Home),
		Changes:     formatChanges(metadata.Annotations["artifacthub.io/changes"]),
	}
	for _, link := range parseLinks(metadata.Annotations["artifacthub.io/links"]) {
		about.Addresses = append(about.Addresses, link.URL)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.EqualFold(name, "CHANGELOG.md") {
			about.changelog = string(files[name])
		}
	}
	return about, nil
}

// anyVersionHeading matches a Markdown heading that starts with a version.
var anyVersionHeading = regexp.MustCompile(`^#+\s*(?i:version\s+|release\s+)?\[?v?\d+\.\d+\.\d+`)

// ChangelogEntry returns the text under a version's heading in CHANGELOG.md, or "".
func (a About) ChangelogEntry(version string) string {
	lines := strings.Split(a.changelog, "\n")
	start := slices.IndexFunc(lines, versionHeadingPattern(version).MatchString)
	if start < 0 {
		return ""
	}
	level := headingLevel(lines[start])
	lines = lines[start+1:]
	isInCode := false
	end := slices.IndexFunc(lines, func(line string) bool {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			isInCode = !isInCode
		}
		isOuterHeading := headingLevel(line) > 0 && headingLevel(line) <= level &&
			strings.ContainsAny(line, "0123456789")
		return !isInCode && (isOuterHeading || anyVersionHeading.MatchString(line))
	})
	if end >= 0 {
		lines = lines[:end]
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func headingLevel(line string) int { return len(line) - len(strings.TrimLeft(line, "#")) }
