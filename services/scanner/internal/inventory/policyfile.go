package inventory

import (
	"bytes"
	"fmt"
	"regexp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// policyFile is a tree's pawl.yaml. The zero value stands for a tree without one.
type policyFile struct {
	// content is not nil for an empty file.
	content []byte
	// parsed is nil if the file is invalid. The first of the problems then says why.
	parsed   *policy.File
	problems []*pawlv1.Problem
}

func (f policyFile) isInvalid() bool { return f.content != nil && f.parsed == nil }

// readPolicyFile returns an error if the policy cannot be read at all, because its guards would then be ignored.
func readPolicyFile(snapshot *origin.Snapshot) (policyFile, error) {
	if snapshot.Lookup("pawl.yml") != nil {
		return policyFile{}, misnamedPolicyError("pawl.yml")
	}
	entry, exists := git.FindEntry(snapshot.Entries, policy.FileName)
	if !exists {
		return policyFile{}, checkNoMisnamedPolicy(snapshot)
	}
	if entry.Kind != git.Regular {
		return policyFile{}, fmt.Errorf("%s: it is a symbolic link, and must be a file", policy.FileName)
	}
	file := snapshot.File(entry)
	if file.Err != nil {
		return policyFile{}, fmt.Errorf("%s: %w", policy.FileName, file.Err)
	}
	parsed, problems := policy.ParseFile(file.Content)
	return policyFile{content: append([]byte{}, file.Content...), parsed: parsed, problems: problems}, nil
}

var misnamedPolicy = regexp.MustCompile(`(?i)^\.?pawl\.ya?ml(\.txt)?$`)

var isMisnamedPolicy = &origin.FileTest{
	Matches: func(entry git.Entry) bool { return misnamedPolicy.MatchString(entry.Path) },
}

// checkNoMisnamedPolicy returns an error for a file that was probably meant to be pawl.yaml.
func checkNoMisnamedPolicy(snapshot *origin.Snapshot) error {
	if found := snapshot.Passing(isMisnamedPolicy); len(found) > 0 {
		return misnamedPolicyError(found[0].Path)
	}
	return nil
}

func misnamedPolicyError(name string) error {
	return fmt.Errorf("%s: Pawl reads its policy from pawl.yaml; rename the file", name)
}

// reportUnreachedPolicies warns of each file that has a policy annotation but that no cluster builds.
func (b *builder) reportUnreachedPolicies() {
	const message = "no cluster reaches this file, so its policy has no effect; " +
		"if a cluster should, give that cluster's paths in pawl.yaml"
	isRead := b.fleet.FilesRead()
	isYAML := func(entry git.Entry) bool { return entry.IsYAML() && entry.Kind == git.Regular }
	for file := range b.snapshot.SearchFiles(isYAML) {
		offset := policyAnnotationOffset(file.Content)
		if offset >= 0 && !isRead[file] && len(file.Manifest().Documents) > 0 {
			warning := problem.Warning(file.At(offset), message)
			b.report.AddPolicyProblem(warning)
			b.unreached = append(b.unreached, warning)
		}
	}
}

// policyAnnotationOffset returns the offset of a chart's or an image's policy annotation, or -1.
func policyAnnotationOffset(content []byte) int {
	return max(bytes.Index(content, []byte(policy.ChartAnnotation)), bytes.Index(content, []byte("pawl.dev/image")))
}
