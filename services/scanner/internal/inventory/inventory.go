// Package inventory finds a repository's clusters, releases, images and pins.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/layout"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Reader reads one repository, and builds again only what has changed since it last did.
type Reader struct {
	Options values.Options
	// URL is empty for a directory. Siblings are its other branches that the installation reads.
	URL      string
	Siblings []string
	// Adopts is true if floating pins are to say how they can be made exact.
	Adopts bool
	// Defaults starts to fetch a chart's default values, and returns what waits for them. It may be nil.
	Defaults func(chart *pawlv1.ArchiveRequest, valuesFiles []string) func(context.Context) (*yamltree.Node, error)
	// Keep stores the archive of a chart that is in the repository, and returns its blob. It may be nil.
	Keep func(ctx context.Context, archive []byte) (string, error)

	mutex    sync.Mutex
	observed map[string]Observed
	files    origin.Cache
	builds   flux.Cache
	values   values.Cache
}

// stock is one snapshot's releases.
type stock struct {
	*Reader
	repository flux.Repository
	entries    []flux.Entry
	fleet      *flux.Fleet
	trails     []*trail
	uses       []*use
	inventory  *pawlv1.Inventory
	// policyFault is set if pawl.yaml is invalid.
	policyFault *pawlv1.Problem
}

// Read takes stock of a tree. What cannot be understood becomes a problem; an error
// means that the tree itself could not be read.
func (r *Reader) Read(ctx context.Context, tree git.Tree) (*pawlv1.Inventory, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s, err := r.open(ctx, tree, nil)
	if err != nil {
		return nil, err
	}
	pins := s.findPins()
	pins = s.joinFollowers(pins)
	s.findImages(ctx)
	pins = append(pins, s.findImagePins(pins)...)
	s.distrustLost(pins)
	s.blockPinsUnderMAC(pins)
	for _, p := range pins {
		s.placeLive(p)
	}
	if err := cmp.Or(s.confirm(ctx, pins), s.packCharts(ctx)); err != nil {
		return nil, err
	}
	s.publish(pins)
	s.describeClusters()
	s.reportUnreached()
	s.listFiles()
	for _, problems := range []*[]*pawlv1.Problem{&s.inventory.Problems, &s.inventory.AnnotationProblems, &s.inventory.Advice} {
		*problems = problem.Sorted(*problems)
	}
	r.sweep()
	return s.inventory, s.repository.Snapshot.Err()
}

// TakeBuildCount returns how many folders it has had to build, since it was last called.
func (r *Reader) TakeBuildCount() int { return r.builds.Builder().TakeCount() }

func (r *Reader) sweep() {
	r.files.Sweep()
	r.builds.Sweep()
	r.values.Sweep()
}

// open builds a tree's clusters. If rules is nil, it goes by the tree's own pawl.yaml.
func (r *Reader) open(ctx context.Context, tree git.Tree, rules *policy.File) (*stock, error) {
	snapshot, err := r.files.Open(tree)
	if err != nil {
		return nil, err
	}
	s := &stock{Reader: r, inventory: &pawlv1.Inventory{}, repository: flux.Repository{
		Snapshot: snapshot, Policy: &policy.File{}, Masker: r.Options.Masker, URL: r.URL, Branch: tree.Branch(), Siblings: r.Siblings, Live: r.live(rules == nil),
	}}
	if rules != nil {
		s.repository.Policy = withFormerPaths(rules, snapshot)
	} else if err := s.readPolicy(); err != nil {
		return nil, err
	}
	s.fleet, s.entries, err = layout.Build(ctx, &r.builds, s.repository)
	if err != nil {
		return nil, err
	}
	s.findReleases()
	return s, nil
}

func (s *stock) report(problems ...*pawlv1.Problem) {
	s.inventory.Problems = append(s.inventory.Problems, problems...)
}

// reportOfPolicy is for a problem that pawl lint shows too.
func (s *stock) reportOfPolicy(p *pawlv1.Problem) {
	s.report(p)
	s.inventory.Advice = append(s.inventory.Advice, p)
}

var misnamedPolicy = regexp.MustCompile(`(?i)^\.?pawl\.ya?ml(\.txt)?$`)

// checkPolicyName refuses a file that was meant to be pawl.yaml, as its guards would be passed over.
func checkPolicyName(entries []git.Entry) error {
	for _, entry := range entries {
		if misnamedPolicy.MatchString(entry.Path) {
			return fmt.Errorf("%s: Pawl reads its policy from pawl.yaml; rename the file", entry.Path)
		}
	}
	return nil
}

func (s *stock) readPolicy() error {
	snapshot := s.repository.Snapshot
	if snapshot.Lookup("pawl.yml") != nil {
		return errors.New("pawl.yml: Pawl reads its policy from pawl.yaml; rename the file")
	}
	i := slices.IndexFunc(snapshot.Entries, func(e git.Entry) bool { return e.Path == policy.FileName })
	if i < 0 {
		return checkPolicyName(snapshot.Entries)
	}
	if snapshot.Entries[i].Kind != git.Regular {
		return fmt.Errorf("%s: it is a symbolic link, and must be a file", policy.FileName)
	}
	file := snapshot.File(snapshot.Entries[i])
	if file.Err != nil {
		return fmt.Errorf("%s: %w", policy.FileName, file.Err)
	}
	parsed, problems := policy.ParseFile(file.Content)
	s.inventory.PolicyFile, s.repository.Policy = append([]byte{}, file.Content...), cmp.Or(parsed, s.repository.Policy)
	s.report(problems...)
	if parsed == nil {
		s.policyFault = problems[0]
	}
	return nil
}
