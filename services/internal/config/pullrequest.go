package config

import (
	"fmt"
	"regexp"
	"strings"
)

// PullRequests configures the pull requests that Pawl opens.
type PullRequests struct {
	// Limit is how many pull requests may be open in one repository. 0 means no limit.
	Limit     int      `yaml:"limit"`
	Labels    []string `yaml:"labels"`
	Reviewers []string `yaml:"reviewers"`
	// MergeMethod is "" to let Pawl pick a method that the repository allows.
	MergeMethod  MergeMethod  `yaml:"mergeMethod"`
	BranchPrefix BranchPrefix `yaml:"branchPrefix"`
	// AwaitChecks is how long autoMerge waits for a first check to appear on a commit, before it merges without one.
	AwaitChecks Duration `yaml:"awaitChecks"`
}

// Issue configures the issue in the forge that lists the updates that are held back.
type Issue struct {
	Enabled bool `yaml:"enabled"`
}

// MergeMethod is the way in which autoMerge merges a pull request.
type MergeMethod string

// The merge methods.
const (
	MergeCommit MergeMethod = "merge"
	Squash      MergeMethod = "squash"
	Rebase      MergeMethod = "rebase"
)

// UnmarshalText accepts only a known merge method.
func (m *MergeMethod) UnmarshalText(written []byte) error {
	return parseChoice(m, written, MergeCommit, Squash, Rebase)
}

// BranchPrefix is what the names of Pawl's branches start with, without the final slash.
type BranchPrefix string

var validBranchPrefix = regexp.MustCompile(`^\w[\w-]*(/\w[\w-]*)*$`)

// UnmarshalText validates the prefix, and drops a final slash.
func (p *BranchPrefix) UnmarshalText(written []byte) error {
	*p = BranchPrefix(strings.TrimSuffix(string(written), "/"))
	if !validBranchPrefix.MatchString(string(*p)) {
		return fmt.Errorf("%q is not a valid branch prefix; use a name such as pawl or bots/pawl", written)
	}
	return nil
}
