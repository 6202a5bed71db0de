<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="1" tests="3" time="0.053" timestamp="2026-12-30T08:14:59.934457+00:00"><testcase classname="test_a" name="test_adds" time="0.001" /><testcase classname="test_a" name="test_fails" time="0.001"><failure message="AssertionError: assert '&lt;b&gt;' == 'é'&#10;  &#10;  - é&#10;  + &lt;b&gt;">&gt;   def test_fails(): assert "&lt;b&gt;" == "é"
                      ^^^^^^^^^^^^^^^^^^^
E   AssertionError: assert '&lt;b&gt;' == 'é'
E     
E     - é
E     + &lt;b&gt;

test_a.py:3: AssertionError</failure></testcase><testcase classname="test_a" name="test_later" time="0.000"><skipped type="pytest.skip" message="unconditional skip">test_a.py:4: unconditional skip</skipped></testcase></testsuite></testsuites>