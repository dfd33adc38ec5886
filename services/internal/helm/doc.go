// Package helm loads, validates and renders Helm charts, with Helm 3 or with Helm 4.
//
// [Unpack] turns an archive into [Files], [Files.LoadWith] returns a [Chart] for one [Engine], [Chart.Prepare] merges
// values over the chart's defaults, and [Prepared.Render] runs the templates. The output is the same as Helm's, except
// that random functions give repeatable results (deterministic.go). A chart's templates are parsed only once
// (cached.go).
//
// Each step in which the two Helms differ is a method of [Renderer], which the packages v3 and v4 implement.
package helm
