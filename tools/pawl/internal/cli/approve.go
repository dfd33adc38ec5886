package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

type approveOptions struct {
	controlOptions
	expiry  expiryOptions
	version string
	gates   []pawlv1.Gate
	revoke  bool
}

func (a *app) approveCommand() *cobra.Command {
	var options approveOptions
	command := &cobra.Command{
		Use:   "approve RELEASE VERSION --gate GATE",
		Short: "Let one version past a gate",
		Long: `Let one version of a release's chart, or one tag of its images, skip the gates that you name.
A gate is a rule that holds an update back, such as an update window. The release's policy,
its preflight and the other gates still apply.` + releaseHelp + serverHelp,
		Example: `  pawl approve web/shop 1.4.9 --gate window -m "Security fix"
  pawl approve shop 1.4.9 --cluster prod-eu --gate wave,min-age --for 1h
  pawl approve shop 1.4.9 --revoke`,
		Args: cobra.MatchAll(
			options.expiry.rejectBothFlags,
			options.rejectEmptyNames,
			cobra.ExactArgs(2),
			options.requireGatesOrRevoke,
		),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.release = args[0]
			options.version = args[1]
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	options.addFlagsTo(command)
	options.expiry.addFlagsTo(command, "approval", "a week")
	flags := command.Flags()
	flags.Var(ui.GatesFlag(&options.gates), "gate",
		"the gates to skip, joined by commas: "+text.FormatGates(text.ApprovableGates))
	flags.BoolVar(&options.revoke, "revoke", false, "end the version's approvals instead of adding one")
	completeFlagWith(command, "gate", lists.Map(text.ApprovableGates, text.FormatGate)...)
	return command
}

// requireGatesOrRevoke returns an error unless exactly one of --gate and --revoke is set.
func (o *approveOptions) requireGatesOrRevoke(*cobra.Command, []string) error {
	hasGates := len(o.gates) > 0
	if hasGates == o.revoke {
		return fmt.Errorf("give either --revoke, or --gate with some of %s", text.FormatGates(text.ApprovableGates))
	}
	return nil
}

func (o *approveOptions) run(ctx context.Context, s *session) error {
	return o.recordControl(ctx, s, func(scope *pawlv1.Scope, author *pawlv1.Author) (*pawlv1.Recorded, error) {
		response, err := s.Approve(ctx, &pawlv1.ApproveRequest{
			Scope:   scope,
			Author:  author,
			Version: o.version,
			Gates:   o.gates,
			Revoke:  o.revoke,
			Expires: o.expiry.expiresAt(),
		})
		return response.GetRecorded(), err
	})
}
