package controller

import "github.com/pawl-dev/pawl/internal/runmode"

// behavior is everything in the scanner that depends on the run mode.
type behavior struct {
	// schedulesScans starts a scan generation at each interval, and when a cluster's contents change.
	schedulesScans bool
	// rereadsAfterWrites reads a repository again after git-committer has written to it or changed its pull requests.
	// A single command asks for that read itself.
	rereadsAfterWrites bool
	// hasLaterRounds means that a slow source, chart or cluster can join a later round, so no round waits long for it.
	hasLaterRounds bool
	// expectsReports refuses a configuration whose clusters or webhooks could never report to this process.
	expectsReports bool
	// collectsBlobs deletes the blobs that nothing points to.
	collectsBlobs bool
	// keepsTraced keeps each cluster's traced result for the next commit, which a single command never sees.
	keepsTraced bool
	// keepsStateOnDisk saves branch logs, health histories and pinned charts for the next command, because the bus is
	// in memory and ends with the process.
	keepsStateOnDisk bool
	// clonesAnyRepository lets a manifest name a chart in a git repository that the configuration does not mention.
	clonesAnyRepository bool
	// readsChartDefaults downloads the charts whose default values name an image.
	readsChartDefaults bool
	// readsReleaseNotes answers the proposals' requests for release notes, which a dry run has no use for.
	readsReleaseNotes bool
	// pushesCheckout means that git-committer pushes its commits from a directory to the upstream branch.
	pushesCheckout bool
	// adoptsFloatingPins makes the inventory say how each floating pin can be given an exact version.
	adoptsFloatingPins bool
	// plansSplits answers PlanSplit, for a command that edits a checkout.
	plansSplits bool
	// showsSecrets makes GetValues reveal the values that come from Secrets.
	showsSecrets bool
}

func behaviorFor(mode runmode.Mode) behavior {
	isCommand := mode.Once
	isInstallation := !isCommand
	return behavior{
		schedulesScans:      isInstallation,
		rereadsAfterWrites:  isInstallation,
		hasLaterRounds:      isInstallation,
		expectsReports:      isInstallation,
		collectsBlobs:       isInstallation,
		keepsTraced:         isInstallation,
		keepsStateOnDisk:    isCommand,
		clonesAnyRepository: isCommand,
		readsChartDefaults:  !mode.NoRounds || mode.ReadsDefaults,
		readsReleaseNotes:   !mode.DryRun,
		pushesCheckout:      mode.PushesCheckout() && !mode.DryRun,
		adoptsFloatingPins:  mode.Adopt,
		plansSplits:         mode.Fix,
		showsSecrets:        mode.ShowSecrets,
	}
}
