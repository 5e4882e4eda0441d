{{/*
The rules of a NodeConfig that values.schema.json cannot express: those that compare fields, and those that need the
value of a number in a string. They mirror pkg/config and api/v1alpha1, and test/integration/chart_nodeconfig_test.go
compares the two. The schema has already checked each value's form.

Each "dranuma.check" template takes a list that starts with the field's path, and prints one line for each fault.
*/}}

{{/* Fails with all the faults of nodeConfig and of the node groups. */}}
{{- define "dranuma.validateNodeConfigs" -}}
{{- $faults := include "dranuma.check.config" (list "nodeConfig" (.Values.nodeConfig | default dict)) }}
{{- range $i, $group := .Values.nodeGroups }}
{{- $faults = print $faults (include "dranuma.check.config" (list (printf "nodeGroups[%d].nodeConfig" $i) $group.nodeConfig)) }}
{{- end }}
{{- if $faults }}{{ fail (print "the daemon would refuse these values:" $faults) }}{{ end }}
{{- end }}

{{- define "dranuma.check.config" -}}
{{- $at := first . }}{{ $config := last . }}
{{- include "dranuma.check.reserved" (list (print $at ".reserved") ($config.reserved | default dict)) }}
{{- include "dranuma.check.ids" (list (print $at ".farMemory.numaNodes") ($config.farMemory).numaNodes) }}
{{- range $list := list "hugepages" "pools" "roles" "nodeAgents" }}
  {{- $names := list }}
  {{- range $i, $entry := get $config $list | default list }}
    {{- $at := printf "%s.%s[%d]" $at $list $i }}
    {{- if and $entry.name (has $entry.name $names) }}
      {{- printf "\n%s.name: an earlier entry is called %q too; give each its own name" $at $entry.name }}
    {{- end }}
    {{- $names = append $names $entry.name }}
    {{- include "dranuma.check.ids" (list (print $at ".numaNodes") $entry.numaNodes) }}
    {{- include (print "dranuma.check.entry." $list) (list $at $entry) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "dranuma.check.entry.hugepages" -}}
{{- $at := first . }}{{ $pool := last . }}
{{- with include "dranuma.check.pageSize" (list (print $at ".size") $pool.size) }}
  {{- . }}
{{- else }}
  {{- $most := div (include "dranuma.number" "1Pi") (include "dranuma.number" $pool.size) }}
  {{- include "dranuma.check.count" (list (print $at ".pages") $pool.pages 0 $most) }}
{{- end }}
{{- end }}

{{- define "dranuma.check.entry.pools" -}}
{{- $at := first . }}{{ $pool := last . }}
{{- with include "dranuma.check.count" (list (print $at ".cpusPerNUMANode") $pool.cpusPerNUMANode 1 4096) }}
  {{- . }}
{{- else }}
  {{- if $pool.maxCPUsPerNUMANode }}
    {{- $floor := include "dranuma.number" $pool.cpusPerNUMANode | int64 }}
    {{- with include "dranuma.check.count" (list (print $at ".maxCPUsPerNUMANode") $pool.maxCPUsPerNUMANode $floor 4096) }}
      {{- printf "%s, which starts at cpusPerNUMANode" . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $ratio := $pool.overcommit | default 1 | toString | trim | float64 }}
{{- if or (lt $ratio 1.0) (gt $ratio 100.0) }}
  {{- printf "\n%s.overcommit: %v is not between 1 and 100; write a ratio such as 1.5" $at $ratio }}
{{- end }}
{{- end }}

{{- define "dranuma.check.entry.roles" -}}
{{- if not (regexMatch `\d` (toString (last .).numaNodes)) }}
  {{- printf "\n%s.numaNodes: none is listed; write a list such as \"0-1\"" (first .) }}
{{- end }}
{{- end }}

{{- define "dranuma.check.entry.nodeAgents" -}}
{{- $at := first . }}
{{- range $key, $_ := (last .).matchLabels }}
  {{- if regexMatch `^[^/]{254,}/` (trim $key) }}
    {{- printf "\n%s.matchLabels: the prefix of %.40q is too long; write up to 253 characters before the slash" $at $key }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "dranuma.check.reserved" -}}
{{- $at := first . }}{{ $reserved := last . }}
{{- include "dranuma.check.ids" (list (print $at ".cpus") $reserved.cpus) }}
{{- include "dranuma.check.memory" (list (print $at ".memory") $reserved.memory) }}
{{- include "dranuma.check.hugepages" (list (print $at ".hugepages") $reserved.hugepages) }}
{{- range $resource := list "memory" "hugepages" }}
  {{- $field := print $resource "PerNUMANode" }}
  {{- $byNode := get $reserved $field | default dict }}
  {{- include "dranuma.check.distinctKeys" (list (print $at "." $field) $byNode) }}
  {{- range $id, $value := $byNode }}
    {{- include "dranuma.check.ids" (list (print $at "." $field) $id) }}
    {{- include (print "dranuma.check." $resource) (list (print $at "." $field "." $id) $value) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "dranuma.check.memory" -}}
{{- $bytes := include "dranuma.number" (last .) | float64 }}
{{- if and $bytes (or (lt $bytes 1e6) (gt $bytes (include "dranuma.number" "1Pi" | float64))) }}
  {{- printf "\n%s: %v is not between 1M and 1Pi; write 0 or an amount with a unit, such as 2Gi" (first .) (last .) }}
{{- end }}
{{- end }}

{{/* Checks a map from page sizes to amounts. */}}
{{- define "dranuma.check.hugepages" -}}
{{- $at := first . }}{{ $amounts := last . | default dict }}
{{- include "dranuma.check.distinctKeys" (list $at $amounts) }}
{{- range $size, $amount := $amounts }}
  {{- $at := print $at "." $size }}
  {{- $bytes := include "dranuma.number" $amount | float64 }}
  {{- $sizeFault := include "dranuma.check.pageSize" (list $at $size) }}
  {{- if $sizeFault }}
    {{- $sizeFault }}
  {{- else if or (lt $bytes 0.0) (gt $bytes (include "dranuma.number" "1Pi" | float64)) }}
    {{- printf "\n%s: %v is not between 0 and 1Pi; write an amount such as 1Gi" $at $amount }}
  {{- else if mod $bytes (include "dranuma.number" $size) }}
    {{- printf "\n%s: %v is not a multiple of the page size; write an amount of memory, not a number of pages" $at $amount }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A page size is a power of two from 1Ki to 512Gi. */}}
{{- define "dranuma.check.pageSize" -}}
{{- if not (include "dranuma.number" (last .) | int64 | printf "%b" | regexMatch `^10{10,39}$`) }}
  {{- printf "\n%s: %q is not a page size; write one such as 2Mi or 1Gi" (first .) (last .) }}
{{- end }}
{{- end }}

{{/* Checks that no two keys of a map are spellings of one number, as 2Mi and 2048Ki are. */}}
{{- define "dranuma.check.distinctKeys" -}}
{{- $at := first . }}{{ $seen := list }}
{{- range $key, $value := last . }}
  {{- if not (kindIs "invalid" $value) }}
    {{- $number := include "dranuma.number" $key }}
    {{- if has $number $seen }}{{ printf "\n%s: %s is listed twice; keep only one spelling" $at $key }}{{ end }}
    {{- $seen = append $seen $number }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Checks CPU or NUMA node ids, in a string, a number or a list. */}}
{{- define "dranuma.check.ids" -}}
{{- $at := first . }}
{{- range regexFindAll `\d+(\s*-\s*\d+)?` (toString (last .)) -1 }}
  {{- $ends := regexFindAll `\d+` . -1 }}
  {{- if gt (first $ends | float64) (last $ends | float64) }}
    {{- printf "\n%s: range %s runs backwards; write \"%s-%s\"" $at . (last $ends) (first $ends) }}
  {{- else if gt (last $ends | float64) 4095.0 }}
    {{- printf "\n%s: %s is out of range; write ids from 0 to 4095" $at . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a path, a value, the least and the most. "2.000" is refused, because it is 2000 in some locales. */}}
{{- define "dranuma.check.count" -}}
{{- $text := index . 1 | toString | trim }}{{ $count := float64 $text }}{{ $least := index . 2 }}{{ $most := index . 3 }}
{{- if or (ne $count (floor $count)) (regexMatch `\.\d{3}$` $text) (lt $count (float64 $least)) (gt $count (float64 $most)) }}
  {{- printf "\n%s: %s is not a whole number from %d to %d; write one in that range" (first .) $text $least $most }}
{{- end }}
{{- end }}

{{/* The value of a number with an optional unit, such as "2 Gi", rounded up to a whole number. Null is 0. */}}
{{- define "dranuma.number" -}}
{{- $text := . | default 0 | toString | trim }}
{{- $unit := regexFind `[a-zA-Z]+$` $text }}
{{- $factors := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 }}
{{- trimSuffix $unit $text | trim | float64 | mulf (get $factors $unit) | ceil | printf "%.0f" }}
{{- end }}
