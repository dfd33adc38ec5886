package preflight

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// CPUBudget bounds the CPU time in which a preflight may make probes.
type CPUBudget struct {
	// IsSpent reports whether the preflight has used too much CPU time to start another probe.
	IsSpent func() bool
	// Reason says why the versions are not compared if the budget is not enough.
	Reason string
}

// cpuAccount is the state of a CPUBudget, which a run shares with its forks.
type cpuAccount struct {
	budget CPUBudget
	// hasRefusedProbe is true once a probe that the verdict depends on was not made.
	hasRefusedProbe bool
}

// RunWithinBudget is like [Run], but the versions are not compared if the probes need more than the budget.
//
// How far the probes have got by then differs from one machine to the next. So their results are dropped, and the
// verdict has only what the checks find without probes.
func RunWithinBudget(input Input, budget CPUBudget) *pawlv1.Verdict {
	input.cpu = &cpuAccount{budget: budget}
	verdict := Run(input)
	if !input.cpu.hasRefusedProbe {
		return verdict
	}
	if input.Case.GetFixWork() == pawlv1.FixWork_FIX_WORK_SEARCH {
		return OutOfBudget(budget.Reason)
	}
	input.WhyNoProbes = budget.Reason
	verdict = Run(input)
	verdict.NotCompared = budget.Reason
	return verdict
}

// hasCPUFor reports whether the budget allows one more probe of a stage. The caller must not make the probe otherwise.
func (r *run) hasCPUFor(stage Stage) bool {
	account := r.input.cpu
	if account == nil || !account.budget.IsSpent() {
		return true
	}
	if stage != StageNoteProbe {
		account.hasRefusedProbe = true
	}
	return false
}
