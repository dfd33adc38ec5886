// Package policy reads what users write in git to govern updates, and works out which settings apply to an update.
//
// Policy comes from two places. ParseFile reads a repository's pawl.yaml, with its rules, windows, freezes and waves.
// ReadAnnotations and ReadImageAnnotations read the annotations of one object, including those of Flux v1.
// File.Resolve merges both into the Settings for one update.
//
// The package also defines what the values of settings mean: Range and Skip select versions, Image and TagOrder
// select and rank the tags of an image, and Series divides versions into steps. It decides nothing; the policy-engine
// does that.
package policy
