package release

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// Report collects the problems that the steps of one reading find. Each list becomes a field of the inventory.
type Report struct {
	// Problems are the things that could not be read or understood.
	Problems []*pawlv1.Problem
	// AnnotationProblems are the annotations that cannot be obeyed, or that have no effect.
	AnnotationProblems []*pawlv1.Problem
	// Advice is what only pawl lint shows.
	Advice []*pawlv1.Problem
	// Ignored has functions that resolve the releases of ignored clusters which may read values files. Only an edit of
	// such files needs them, so they are not in the inventory.
	Ignored []func() []*Release
}

// Add adds to Problems.
func (r *Report) Add(problems ...*pawlv1.Problem) { r.Problems = append(r.Problems, problems...) }

// AddAnnotationProblems adds to AnnotationProblems.
func (r *Report) AddAnnotationProblems(problems ...*pawlv1.Problem) {
	r.AnnotationProblems = append(r.AnnotationProblems, problems...)
}

// AddAdvice adds to Advice.
func (r *Report) AddAdvice(advice ...*pawlv1.Problem) { r.Advice = append(r.Advice, advice...) }

// AddPolicyProblem adds a problem that pawl lint shows too.
func (r *Report) AddPolicyProblem(p *pawlv1.Problem) {
	r.Add(p)
	r.AddAdvice(p)
}
