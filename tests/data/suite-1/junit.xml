<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite tests="4" failures="1" skipped="2" errors="0" name="gpupath">
    <testcase classname="gpupath" name="pairs" time="0.9" />
    <testcase classname="gpupath" name="transfer effective" time="0.7">
      <skipped message="no GPU: this node has no NVIDIA driver; run on a GPU node">no GPU: this node has no NVIDIA driver; run on a GPU node</skipped>
    </testcase>
    <testcase classname="gpupath" name="transfer engine" time="0.7">
      <skipped message="no GPU: this node has no NVIDIA driver; run on a GPU node">no GPU: this node has no NVIDIA driver; run on a GPU node</skipped>
    </testcase>
    <testcase classname="gpupath" name="verdict" time="0.0">
      <failure message="the suite was stopped before its end; gpupath run --resume --output with its folder does the rest">the suite was stopped before its end; gpupath run --resume --output with its folder does the rest
transfer-quick-host.jsonl is incomplete: it has no end record, and 1 of 5 planned cases did not finish</failure>
    </testcase>
    <system-out>No references: the verdict rests on data checks. gpupath baseline makes references.</system-out>
  </testsuite>
</testsuites>