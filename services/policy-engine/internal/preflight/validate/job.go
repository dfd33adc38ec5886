package validate

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// maxCronJobName leaves room for the time that the controller appends to the name of each Job.
const maxCronJobName = 52

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	defaultJobSpec(spec)
	if spec.Parallelism == nil {
		fillPointer(&spec.Completions, 1)
	}
	fillPointer(&spec.Parallelism, 1)
	fillPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
}

// defaultJobSpec sets the defaults that a CronJob's template gets too.
func defaultJobSpec(spec *batchv1.JobSpec) {
	defaultPodSpec(&spec.Template.Spec)
	for _, rule := range valueOf(spec.PodFailurePolicy).Rules {
		for i := range rule.OnPodConditions {
			fill(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

func checkJob(root place, job *batchv1.Job) {
	at := root.child("spec")
	checkJobSpec(at, &job.Spec)
	if valueOf(job.Spec.ManualSelector) {
		checkPodSelector(at, job.Spec.Selector, job.Spec.Template.Labels)
		return
	}
	// The server puts the name in a label of the template.
	labelValue.check(root.child("metadata", "name"), job.Name)
	selector := valueOf(job.Spec.Selector)
	for key := range selector.MatchLabels {
		if !strings.HasSuffix(key, "job-name") && !strings.HasSuffix(key, "controller-uid") {
			at.child("selector").refuse("needs manualSelector")
			break
		}
	}
}

func checkJobSpec(at place, spec *batchv1.JobSpec) {
	checkPodTemplate(at.child("template"), &spec.Template, nil)
	restart := at.child("template", "spec", "restartPolicy")
	restart.refuseIf(spec.Template.Spec.RestartPolicy == corev1.RestartPolicyAlways, "must be OnFailure or Never")
	atLeast(at.child("parallelism"), spec.Parallelism, 0)
	atLeast(at.child("completions"), spec.Completions, 0)
	atLeast(at.child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 0)
	atLeast(at.child("backoffLimit"), spec.BackoffLimit, 0)
	atLeast(at.child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex, 0)
	atLeast(at.child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished, 0)
	oneOf(at.child("podReplacementPolicy"), spec.PodReplacementPolicy, "TerminatingOrFailed", "Failed")
	isKnownMode := oneOf(at.child("completionMode"), spec.CompletionMode, "NonIndexed", "Indexed")
	if valueOf(spec.CompletionMode) == batchv1.IndexedCompletion {
		at.child("completions").require(spec.Completions != nil)
		between(at.child("parallelism"), spec.Parallelism, 0, 100_000)
	} else if isKnownMode {
		at.child("backoffLimitPerIndex").refuseIf(spec.BackoffLimitPerIndex != nil, "needs completionMode Indexed")
		at.child("successPolicy").refuseIf(spec.SuccessPolicy != nil, "needs completionMode Indexed")
	}
	if spec.PodFailurePolicy == nil {
		return
	}
	restart.refuseIf(spec.Template.Spec.RestartPolicy == "OnFailure", "must be Never with a podFailurePolicy")
	replacesEarly := valueOf(spec.PodReplacementPolicy) == batchv1.TerminatingOrFailed
	at.child("podReplacementPolicy").refuseIf(replacesEarly, "must be Failed with a podFailurePolicy")
	for i, rule := range spec.PodFailurePolicy.Rules {
		checkFailureRule(at.child("podFailurePolicy", "rules").index(i), rule, &spec.Template.Spec)
	}
}

func checkFailureRule(at place, rule batchv1.PodFailurePolicyRule, pod *corev1.PodSpec) {
	oneOf(at.child("action"), &rule.Action, "FailJob", "FailIndex", "Ignore", "Count")
	codes := rule.OnExitCodes
	at.refuseIf((codes != nil) == (len(rule.OnPodConditions) > 0), "must have either onExitCodes or onPodConditions")
	for i, condition := range rule.OnPodConditions {
		item := at.child("onPodConditions").index(i)
		labelKey.required(item.child("type"), string(condition.Type))
		oneOf(item.child("status"), &condition.Status, "True", "False", "Unknown")
	}
	if codes == nil {
		return
	}
	at = at.child("onExitCodes")
	oneOf(at.child("operator"), &codes.Operator, "In", "NotIn")
	isNamed := func(container *corev1.Container) bool { return container.Name == *codes.ContainerName }
	if codes.ContainerName != nil && !slices.ContainsFunc(allContainers(pod), isNamed) {
		at.child("containerName").refuseValue(*codes.ContainerName, "must name one of the pod's containers")
	}
	values := at.child("values")
	values.require(len(codes.Values) > 0)
	isRising := slices.IsSorted(codes.Values) && len(slices.Compact(slices.Clone(codes.Values))) == len(codes.Values)
	values.refuseIf(!isRising, "must be in rising order, without repeats")
	values.refuseIf(codes.Operator == "In" && slices.Contains(codes.Values, 0), "must not have 0 with the operator In")
}

func checkJobChange(root place, live, merged *batchv1.Job) {
	at := root.child("spec")
	before := &live.Spec
	after := &merged.Spec
	at.child("selector").keep(before.Selector, after.Selector)
	at.child("template").keep(fixedPartOfJob(live, before.Template), fixedPartOfJob(live, after.Template))
	at.child("completionMode").keep(before.CompletionMode, after.CompletionMode)
	at.child("podFailurePolicy").keep(before.PodFailurePolicy, after.PodFailurePolicy)
	at.child("backoffLimitPerIndex").keep(before.BackoffLimitPerIndex, after.BackoffLimitPerIndex)
	at.child("successPolicy").keep(before.SuccessPolicy, after.SuccessPolicy)
	at.child("managedBy").keep(before.ManagedBy, after.ManagedBy)
	isIndexed := *after.CompletionMode == batchv1.IndexedCompletion
	isResized := isIndexed && valueOf(after.Completions) == *after.Parallelism
	if !isResized {
		at.child("completions").keep(before.Completions, after.Completions)
	}
}

// fixedPartOfJob returns the part of a template that cannot change in a live Job.
func fixedPartOfJob(live *batchv1.Job, template corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	fixed := template.DeepCopy()
	if valueOf(live.Spec.Suspend) {
		fixed.Labels = nil
		fixed.Annotations = nil
		clearPlacement(&fixed.Spec)
	}
	return fixed
}

func defaultCronJob(job *batchv1.CronJob) {
	defaultJobSpec(&job.Spec.JobTemplate.Spec)
}

func checkCronJob(root place, job *batchv1.CronJob) {
	if len(job.Name) > maxCronJobName {
		root.child("metadata", "name").refuseValue(job.Name, "must be at most 52 characters")
	}
	at := root.child("spec")
	spec := &job.Spec
	schedule.required(at.child("schedule"), spec.Schedule)
	if !root.report.isUpdate && at.minor() >= 29 {
		at.child("schedule").refuseIf(strings.Contains(spec.Schedule, "TZ"), "cannot name a time zone; use timeZone")
	}
	timeZone.ifSet(at.child("timeZone"), spec.TimeZone)
	oneOf(at.child("concurrencyPolicy"), &spec.ConcurrencyPolicy, "", "Allow", "Forbid", "Replace")
	atLeast(at.child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds, 0)
	atLeast(at.child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit, 0)
	atLeast(at.child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit, 0)

	template := at.child("jobTemplate", "spec")
	checkJobSpec(template, &spec.JobTemplate.Spec)
	template.child("selector").refuseIf(spec.JobTemplate.Spec.Selector != nil, "cannot be set in a CronJob")
	isManual := valueOf(spec.JobTemplate.Spec.ManualSelector)
	template.child("manualSelector").refuseIf(isManual, "cannot be true in a CronJob")
}
