package controller

import "github.com/pawl-dev/pawl/internal/runmode"

// options says how the run mode changes the rounds.
type options struct {
	// runsRounds is false for a command that only makes queries.
	runsRounds bool
	// hasLastingStore is false for a single command. Its bus, with the controls, and its scanner end with the command.
	hasLastingStore bool
	// hasLaterRounds is false for a single command, whose only round must wait for every answer.
	hasLaterRounds bool
	// decisionsExpire is false if the decisions assume a fixed time.
	decisionsExpire bool
	// adopts is true if the rounds give floating pins an exact version, and make no updates.
	adopts bool
	// announces is true if blocked updates and failed upgrades cause events.
	announces bool
	// writes is true if a round passes its change and its proposals to git-committer.
	writes bool
	// commits is true if git-committer commits a change, and does not only edit files.
	commits bool
	// takesOver is true if a single command may write to a branch that an installation has claimed.
	takesOver bool
	// looksForOpenRequests is true if every round must read the pull requests. A single command does not remember that
	// it has opened one for a fix, and that may have to be closed although no pin goes by pull request any more.
	looksForOpenRequests bool
}

func optionsFor(mode runmode.Mode, hasForge bool) options {
	return options{
		runsRounds:      !mode.NoRounds,
		hasLastingStore: !mode.Once,
		hasLaterRounds:  !mode.Once,
		decisionsExpire: mode.At.IsZero(),
		adopts:          mode.Adopt,
		announces:       !mode.DryRun && !mode.Adopt,
		writes:          !mode.DryRun,
		commits:         mode.Commits(),
		takesOver:       mode.TakeOver,

		looksForOpenRequests: hasForge && mode.Once && mode.Commits() && !mode.Adopt,
	}
}
