package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/editedfiles"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/releasename"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type fixOptions struct {
	repo     repoFlag
	release  string
	clusters []string
	to       string
	dryRun   bool
}

func (a *app) fixCommand() *cobra.Command {
	var options fixOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "fix RELEASE",
		Short: "Move a release to a newer version, and edit its values to suit",
		Long: `Move a release's chart to the newest version that its policy allows. If that version renames,
reshapes or refuses one of your values, edit the values too. Pawl makes only an edit that it has
proved by rendering both versions.

The files are edited as they are on disk, and nothing is committed. Every cluster moves, whatever
its wave or window, unless you give --cluster.

The command exits 1 if no edit can be proved, and then changes nothing. It also exits 1 if it has
made the edit and findings remain that no value can mend.` + releaseHelp,
		Example: `  pawl fix shop --dry-run
  pawl fix shop && git diff
  pawl fix web/shop --cluster staging --to 2.0.0 --repo ../fleet`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if a.server != "" {
				return usageErrorf("fix edits files on this machine, " +
					"so it does not work through --server or PAWL_SERVER")
			}
			options.release = args[0]
			mode := runMode{dryRun: options.dryRun, command: runmode.Command{NoRounds: true, Fix: true}}
			return a.runLocally(command.Context(), local, mode, options.repo.asArgs(), options.run)
		},
	}
	flags := command.Flags()
	flags.StringVar((*string)(&options.repo), "repo", "", "the `directory` to edit (default .)")
	cobra.CheckErr(command.MarkFlagDirname("repo"))
	flags.StringSliceVar(&options.clusters, "cluster", nil,
		"move only this `cluster`, and those that share its pin; may be repeated")
	flags.StringVar(&options.to, "to", "", "the `version` to move to (default: the newest that the policy allows)")
	flags.BoolVar(&options.dryRun, "dry-run", false, "show what would be written, and edit nothing")
	local.addFlagsTo(command)
	return command
}

func (o *fixOptions) run(ctx context.Context, s *session) error {
	repositories, generation, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	if len(repositories) != 1 {
		return usageErrorf("there are several repositories; name the one to edit with --repo")
	}
	repository := repositories[0]
	releases, err := s.allReleases(ctx, repository.GetId(), generation)
	if err != nil {
		return err
	}
	if err := o.checkSelection(releases); err != nil {
		return err
	}

	s.progress.Show("Searching for an edit of the values of " + o.release)
	answer, err := s.fixWithScans(ctx, &pawlv1.FixRequest{
		RepositoryId: repository.GetId(),
		Sweep:        generation,
		Release:      o.release,
		Clusters:     o.clusters,
		To:           o.to,
	})
	if err != nil {
		return err
	}
	if len(answer.decisions) == 0 {
		return fmt.Errorf("no pin in git sets the chart version of %s; see pawl list", o.release)
	}

	result := report.NewFixed(answer.decisions, repository.GetName())
	editErr := o.edit(ctx, s, repository, answer.edits, result)
	if editErr != nil && len(result.Edited) == 0 {
		return editErr
	}
	return cmp.Or(stripGRPCStatus(editErr), s.printAndCheck(result))
}

// edit makes each repository's edits, and adds the files to the result under the paths that they have in the fleet.
func (o *fixOptions) edit(
	ctx context.Context, s *session, root *pawlv1.Repository, edits []*pawlv1.EditCheckoutRequest, result *report.Fixed,
) error {
	repositories, err := s.selectedRepositories(ctx)
	if err != nil {
		return err
	}
	memberNames := map[string]string{}
	for _, repository := range repositories {
		if repository.GetId() != root.GetId() {
			memberNames[repository.GetId()] = repository.GetName()
		}
	}
	for _, request := range edits {
		inFleet := func(path string) string { return repopath.Join(memberNames[request.GetRepositoryId()], path) }
		if o.dryRun {
			result.WouldEdit = append(result.WouldEdit, lists.Map(editedFiles(request.GetChange()), inFleet)...)
			continue
		}
		edited, err := s.EditCheckout(ctx, request)
		if err != nil {
			return err
		}
		result.Edited = append(result.Edited, lists.Map(edited.GetFiles(), inFleet)...)
	}
	return nil
}

// checkSelection returns an error unless the release exists, in each cluster that was named. A name that several
// namespaces of one cluster have is an error too, because the user may not mean to edit them all.
func (o *fixOptions) checkSelection(releases []*pawlv1.Release) error {
	namespacesByCluster := map[string][]string{}
	for _, release := range releases {
		if releasename.Means(o.release, release) {
			cluster := release.GetCluster()
			namespacesByCluster[cluster] = append(namespacesByCluster[cluster], release.GetNamespace())
		}
	}
	clusters := slices.Sorted(maps.Keys(namespacesByCluster))
	if len(clusters) == 0 {
		return releaseNotFoundError(o.release, "", releases)
	}
	for _, cluster := range o.clusters {
		if !slices.Contains(clusters, cluster) {
			return fmt.Errorf("there is no release %q in cluster %q; it is in %s",
				o.release, cluster, text.List(clusters, 8))
		}
	}
	if len(o.clusters) > 0 {
		clusters = o.clusters
	}
	for _, cluster := range clusters {
		if namespaces := lists.Set(namespacesByCluster[cluster]); len(namespaces) > 1 {
			return fmt.Errorf("cluster %s has a release %q in several namespaces (%s); give NAMESPACE/NAME",
				cluster, o.release, text.List(namespaces, 5))
		}
	}
	return nil
}

// fixAnswer is the responses to one FixRequest.
type fixAnswer struct {
	decisions []*pawlv1.Decision
	// edits has a change for each repository that has something to write.
	edits     []*pawlv1.EditCheckoutRequest
	unscanned []string
}

func (a *fixAnswer) add(response *pawlv1.FixResponse) {
	a.unscanned = append(a.unscanned, response.GetUnscanned()...)
	if decision := response.GetDecision(); decision != nil {
		a.decisions = append(a.decisions, decision)
	}
	if change := response.GetChange(); change != nil {
		a.edits = append(a.edits, &pawlv1.EditCheckoutRequest{RepositoryId: response.GetRepositoryId(), Change: change})
	}
}

// fixWithScans asks for a fix. While the answer names sources that have not been scanned, it has just those sources
// scanned and asks again.
func (s *session) fixWithScans(ctx context.Context, request *pawlv1.FixRequest) (*fixAnswer, error) {
	for {
		stream, err := s.Fix(ctx, request)
		if err != nil {
			return nil, err
		}
		answer := &fixAnswer{}
		if err := receiveAll(stream, answer.add); err != nil {
			return nil, err
		}
		if len(answer.unscanned) == 0 {
			return answer, nil
		}
		scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: request.GetRepositoryId(), Sources: answer.unscanned})
		if err != nil {
			return nil, err
		}
		request.Sweep = scan.GetSweep()
	}
}

func editedFiles(change *pawlv1.Change) []string {
	var files []string
	for _, update := range change.GetUpdates() {
		files = append(files, editedfiles.Of(update.GetEdits())...)
	}
	return lists.Set(files)
}
