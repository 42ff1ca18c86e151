hats:
  planner:
    name: Planner
    triggers: [build.start, queue.advance]
    publishes: [tasks.ready]
    default_publishes: tasks.ready
    backpressure: false
    instructions: |
      Choose the next step, and build nothing. Read the goal, the scratchpad and the code that exists.
      If the scratchpad has no list of steps for this goal, write one there: as few as will do, each
      small enough for ten minutes and ending in something that a test can show.
      Publish tasks.ready with the one step to do now, and how to tell that it is done.

  builder:
    name: Builder
    triggers: [tasks.ready, review.rejected, finalization.failed]
    publishes: [review.ready, build.blocked]
    default_publishes: review.ready
    backpressure: true
    instructions: |
      Do the step that you were handed, or mend what was found wrong with it, and nothing more.
      Write the tests first, and see them fail for the right reason. Then write the code that makes
      them pass, with no stub or placeholder, and run the gates. If the step finishes a task of a
      checklist, tick its box.
      Publish review.ready with what you changed and what you ran. If only a person can unblock
      the step, publish build.blocked and say what is needed.

  critic:
    name: Critic
    triggers: [review.ready]
    publishes: [review.passed, review.rejected]
    default_publishes: review.rejected
    approves: [review.passed]
    read_only: true
    disallowed_tools: [Edit, Write, NotebookEdit]
    instructions: |
      Someone else wrote this step; take nothing that they said on trust. Read the change against
      the goal. Run the tests yourself, and ask whether they would fail if the code were wrong.
      Then use the result as its user would, with an ordinary input, an empty one and a bad one.
      Keep any file that you make for this outside the project.

      Publish review.passed with what you checked. Publish review.rejected only for a real fault,
      with how to reproduce it. Taste is no fault.

  finalizer:
    name: Finalizer
    triggers: [review.passed]
    publishes: [queue.advance, finalization.failed, LOOP_COMPLETE]
    default_publishes: finalization.failed
    read_only: true
    instructions: |
      One step has passed its review. Now hold the whole goal against the code, point by point.
      Publish queue.advance if a step is still to be done, and name it.
      Publish finalization.failed if something that is taken for done is not, and say what.
      Publish the completion only when every point is met.
