// Package helm loads, validates and renders Helm charts. It is the only package that uses Helm's chart library, so
// that another major version of Helm can be added beside it.
//
// [Unpack] turns an archive into [Files], [Files.Load] returns a [Chart], [Chart.Prepare] merges values over the
// chart's defaults, and [Prepared.Render] runs the templates. The output is the same as Helm's, except that random
// functions give repeatable results (deterministic.go). A chart keeps its parsed templates from one render to the next
// (template_cache.go).
package helm
