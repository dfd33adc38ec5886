package chartfile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	yamlnode "go.yaml.in/yaml/v4"
	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// ErrOutOfDate means that a lock file was not made from the dependencies that the chart declares.
var ErrOutOfDate = errors.New("it does not match the chart's dependencies")

// Lock is a lock file that matches a chart's dependencies.
type Lock struct {
	// Locked has an entry for each declared dependency, in the same order.
	Locked []*Dependency

	content  []byte
	declared []*Dependency
	// isFromHelm2 is true if the digest covers only the declared dependencies.
	isFromHelm2 bool
}

// ParseLock reads Chart.lock or requirements.lock, and checks it against the declared dependencies.
func ParseLock(content []byte, declared []*Dependency) (*Lock, error) {
	var parsed chart.Lock
	if err := yaml.Unmarshal(withoutBOM(content), &parsed); err != nil {
		return nil, err
	}
	if !slices.EqualFunc(declared, parsed.Dependencies, isLockOf) {
		return nil, ErrOutOfDate
	}
	lock := &Lock{Locked: parsed.Dependencies, content: content, declared: declared}
	if lock.digest(declared, lock.Locked) == parsed.Digest {
		return lock, nil
	}
	lock.isFromHelm2 = true
	if lock.digest(declared, lock.Locked) == parsed.Digest {
		return lock, nil
	}
	return nil, ErrOutOfDate
}

// isLockOf reports whether an entry of a lock file has the declared chart, at a version that is allowed.
func isLockOf(declared, locked *Dependency) bool {
	if locked == nil || locked.Name != declared.Name {
		return false
	}
	allowed, rangeErr := semver.NewConstraint(declared.Version)
	version, versionErr := semver.NewVersion(locked.Version)
	return rangeErr != nil || versionErr != nil || allowed.Check(version)
}

// IsNamedRepository reports whether a dependency's repository is a name from "helm repo add", and not a URL.
func IsNamedRepository(repository string) bool {
	return strings.HasPrefix(repository, "@") || strings.HasPrefix(repository, "alias:")
}

// digest returns what Helm computes for a lock file. Helm's own function is internal to its module.
func (l *Lock) digest(declared, locked []*Dependency) string {
	var encoded []byte // The dependencies were decoded from JSON, so they can be encoded.
	if l.isFromHelm2 {
		encoded, _ = json.Marshal(map[string][]*Dependency{"dependencies": declared})
	} else {
		encoded, _ = json.Marshal([2][]*Dependency{withURLs(declared, locked), locked})
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(encoded))
}

// withURLs replaces each repository's name by its URL, as Helm does before it computes a digest.
func withURLs(declared, locked []*Dependency) []*Dependency {
	resolved := make([]*Dependency, len(declared))
	for i, dependency := range declared {
		resolved[i] = new(*dependency)
		if IsNamedRepository(dependency.Repository) {
			resolved[i].Repository = locked[i].Repository
		}
	}
	return resolved
}

// Update returns the lock file for the same dependencies, of which some have a new exact version. Only those versions
// and the digest change. The time in "generated" stays, as nothing reads it, and so one update always gives one file.
func (l *Lock) Update(declared []*Dependency) ([]byte, error) {
	file, err := parseDocument(l.content)
	if err != nil {
		return nil, err
	}
	root := file.Documents[0]
	entries := yamldoc.Get(root, "dependencies")
	if entries == nil || len(entries.Content) != len(l.Locked) || len(declared) != len(l.Locked) {
		return nil, ErrOutOfDate
	}
	newTexts := map[*yamlnode.Node]string{}
	locked := make([]*Dependency, len(declared))
	for i, dependency := range declared {
		locked[i] = new(*l.Locked[i])
		if dependency.Version != l.declared[i].Version {
			locked[i].Version = l.asPublished(i, dependency.Version)
			newTexts[yamldoc.Get(entries.Content[i], "version")] = locked[i].Version
		}
	}
	newTexts[yamldoc.Get(root, "digest")] = l.digest(declared, locked)

	updated, err := replaceScalars(file, l.content, newTexts)
	if err != nil {
		return nil, err
	}
	_, err = ParseLock(updated, declared)
	return updated, err
}

// UpdateLock returns a lock file as it must be after an edit of the file that declares the dependencies.
func UpdateLock(content, original, edited []byte) ([]byte, error) {
	before, err := Parse(original)
	if err != nil {
		return nil, err
	}
	after, err := Parse(edited)
	if err != nil {
		return nil, err
	}
	lock, err := ParseLock(content, before.Dependencies)
	if err != nil {
		return nil, err
	}
	return lock.Update(after.Dependencies)
}

// asPublished spells a new version of a dependency as its repository does. Helm locks that spelling, which may differ
// from the declared version by a "v".
func (l *Lock) asPublished(index int, version string) string {
	published := prefixOf(l.Locked[index].Version)
	if published == prefixOf(l.declared[index].Version) {
		return version
	}
	return published + strings.TrimPrefix(version, "v")
}

func replaceScalars(file *yamldoc.File, content []byte, newTexts map[*yamlnode.Node]string) ([]byte, error) {
	var edits []*pawlv1.Edit
	for scalar, text := range newTexts {
		if scalar == nil {
			return nil, errors.New("it lacks a version or its digest")
		}
		span, _, err := file.Span(scalar)
		if err != nil {
			return nil, fmt.Errorf("line %d cannot be edited: %w", scalar.Line, err)
		}
		edits = append(edits, &pawlv1.Edit{Span: span, Value: text})
	}
	return yamldoc.Apply(content, edits)
}
