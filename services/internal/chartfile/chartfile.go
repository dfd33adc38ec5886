// Package chartfile reads and edits the files in which a Helm chart declares its own version and its dependencies.
package chartfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// The names of a chart's files. Helm prefers each requirements file to its counterpart.
const (
	Chart            = "Chart.yaml"
	ChartLock        = "Chart.lock"
	Requirements     = "requirements.yaml"
	RequirementsLock = "requirements.lock"
)

// Dependency is an entry of a list of dependencies.
type Dependency = chart.Dependency

// Key returns the key below which a chart's values hold those of a dependency.
func Key(dependency *Dependency) string { return cmp.Or(dependency.Alias, dependency.Name) }

// Parse reads Chart.yaml or requirements.yaml as Helm does.
func Parse(content []byte) (*chart.Metadata, error) {
	metadata := &chart.Metadata{}
	if err := yaml.Unmarshal(withoutBOM(content), metadata); err != nil {
		return nil, err
	}
	isTaken := map[string]bool{}
	for _, dependency := range metadata.Dependencies {
		if err := dependency.Validate(); err != nil {
			return nil, err
		}
		if dependency.Name == "" {
			return nil, errors.New("a dependency has no name")
		}
		if isTaken[Key(dependency)] {
			return nil, fmt.Errorf("more than one dependency has the name or alias %q", Key(dependency))
		}
		isTaken[Key(dependency)] = true
	}
	return metadata, nil
}

func withoutBOM(content []byte) []byte { return bytes.TrimPrefix(content, []byte("\ufeff")) }

// numberedPrerelease captures a prerelease that ends in a number, as the text before the number and the number.
var numberedPrerelease = regexp.MustCompile(`^(.*\.|)(\d{1,9})$`)

// Raise returns the version that follows a chart's own version: the next patch, or the next prerelease.
func Raise(version string) (string, error) {
	parsed, err := semver.NewVersion(version)
	if err != nil {
		return "", fmt.Errorf("%q is not a semantic version", version)
	}
	patch := parsed.Patch()
	prerelease := parsed.Prerelease()
	switch match := numberedPrerelease.FindStringSubmatch(prerelease); {
	case prerelease == "":
		patch++
	case match == nil:
		prerelease += ".1"
	default:
		number, _ := strconv.Atoi(match[2]) // The pattern admits only a short number.
		prerelease = match[1] + strconv.Itoa(number+1)
	}
	raised := semver.New(parsed.Major(), parsed.Minor(), patch, prerelease, parsed.Metadata())
	return prefixOf(version) + raised.String(), nil
}

// prefixOf returns the "v" that a version starts with, or "".
func prefixOf(version string) string {
	if version != "" && version[0] == 'v' {
		return "v"
	}
	return ""
}

// VersionSpan returns the bytes of the chart's own version in Chart.yaml.
func VersionSpan(content []byte) (*pawlv1.Span, error) {
	file, err := parseDocument(content)
	if err != nil {
		return nil, err
	}
	version := yamldoc.Get(file.Documents[0], "version")
	if version == nil {
		return nil, errors.New("the chart has no version")
	}
	span, _, err := file.Span(version)
	if err != nil {
		return nil, fmt.Errorf("the chart's version cannot be edited: %w", err)
	}
	return span, nil
}

func parseDocument(content []byte) (*yamldoc.File, error) {
	file, syntaxErr := yamldoc.Parse(content)
	if syntaxErr != nil {
		return nil, syntaxErr
	}
	if len(file.Documents) == 0 {
		return nil, errors.New("the file is empty")
	}
	return file, nil
}
