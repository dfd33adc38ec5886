package v4

import (
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
)

// The two Helms have separate types for a chart, with the same fields. A converted chart shares its values, its files'
// contents, and the lists and maps of strings in its metadata with the original.

func toHelm4(c *chart.Chart) *chart4.Chart {
	convertFile := func(file *chart.File) *common.File { return &common.File{Name: file.Name, Data: file.Data} }
	converted := &chart4.Chart{
		Metadata:  metadataToHelm4(c.Metadata),
		Raw:       convertAll(c.Raw, convertFile),
		Templates: convertAll(c.Templates, convertFile),
		Files:     convertAll(c.Files, convertFile),
		Values:    c.Values,
		Schema:    c.Schema,
	}
	if c.Lock != nil {
		converted.Lock = &chart4.Lock{
			Generated:    c.Lock.Generated,
			Digest:       c.Lock.Digest,
			Dependencies: convertAll(c.Lock.Dependencies, dependencyToHelm4),
		}
	}
	converted.SetDependencies(convertAll(c.Dependencies(), toHelm4)...)
	return converted
}

func fromHelm4(c *chart4.Chart) *chart.Chart {
	convertFile := func(file *common.File) *chart.File { return &chart.File{Name: file.Name, Data: file.Data} }
	converted := &chart.Chart{
		Metadata:  metadataFromHelm4(c.Metadata),
		Raw:       convertAll(c.Raw, convertFile),
		Templates: convertAll(c.Templates, convertFile),
		Files:     convertAll(c.Files, convertFile),
		Values:    c.Values,
		Schema:    c.Schema,
	}
	if c.Lock != nil {
		converted.Lock = &chart.Lock{
			Generated:    c.Lock.Generated,
			Digest:       c.Lock.Digest,
			Dependencies: convertAll(c.Lock.Dependencies, dependencyFromHelm4),
		}
	}
	converted.SetDependencies(convertAll(c.Dependencies(), fromHelm4)...)
	return converted
}

func metadataToHelm4(m *chart.Metadata) *chart4.Metadata {
	convertMaintainer := func(person *chart.Maintainer) *chart4.Maintainer { return (*chart4.Maintainer)(person) }
	return &chart4.Metadata{
		Name:         m.Name,
		Home:         m.Home,
		Sources:      m.Sources,
		Version:      m.Version,
		Description:  m.Description,
		Keywords:     m.Keywords,
		Maintainers:  convertAll(m.Maintainers, convertMaintainer),
		Icon:         m.Icon,
		APIVersion:   m.APIVersion,
		Condition:    m.Condition,
		Tags:         m.Tags,
		AppVersion:   m.AppVersion,
		Deprecated:   m.Deprecated,
		Annotations:  m.Annotations,
		KubeVersion:  m.KubeVersion,
		Dependencies: convertAll(m.Dependencies, dependencyToHelm4),
		Type:         m.Type,
	}
}

func metadataFromHelm4(m *chart4.Metadata) *chart.Metadata {
	convertMaintainer := func(person *chart4.Maintainer) *chart.Maintainer { return (*chart.Maintainer)(person) }
	return &chart.Metadata{
		Name:         m.Name,
		Home:         m.Home,
		Sources:      m.Sources,
		Version:      m.Version,
		Description:  m.Description,
		Keywords:     m.Keywords,
		Maintainers:  convertAll(m.Maintainers, convertMaintainer),
		Icon:         m.Icon,
		APIVersion:   m.APIVersion,
		Condition:    m.Condition,
		Tags:         m.Tags,
		AppVersion:   m.AppVersion,
		Deprecated:   m.Deprecated,
		Annotations:  m.Annotations,
		KubeVersion:  m.KubeVersion,
		Dependencies: convertAll(m.Dependencies, dependencyFromHelm4),
		Type:         m.Type,
	}
}

func dependencyToHelm4(dependency *chart.Dependency) *chart4.Dependency {
	return (*chart4.Dependency)(dependency)
}

func dependencyFromHelm4(dependency *chart4.Dependency) *chart.Dependency {
	return (*chart.Dependency)(dependency)
}

// convertAll converts each item of a list. A nil list stays nil, because Helm tells that from an empty list.
func convertAll[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
