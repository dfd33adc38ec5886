package preflight

// maxAlternatives bounds the further comparisons that checkAlternatives makes.
const maxAlternatives = 4

// checkAlternatives repeats some checks under each alternative set of placeholders.
//
// A chart may accept either of two values, such as a database's URL or its password, and create a volume claim with
// only one of them. Nothing shows which value the cluster has, so the versions are compared under each.
func (r *run) checkAlternatives() {
	if len(r.alternatives) > maxAlternatives {
		r.markNotCompared("what the current version renders depends on too many values that are unknown")
		return
	}
	for _, assumed := range r.alternatives {
		fork := r.forkWith(assumed)
		if fork.current.err != nil {
			continue
		}
		fork.fillUnknownInputs()
		for _, step := range checks() {
			canRun := step.needs == noRender || fork.candidate.err == nil
			if step.repeatsForAlternatives && canRun {
				step.check(fork)
			}
		}
	}
}
