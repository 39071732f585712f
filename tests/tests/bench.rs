//! The benchmark prints every case and touches nothing. Its figures are never tested.

use cudaxform_tests::Project;

#[test]
fn every_case_has_a_row_and_no_file_changes() {
    let main = "__global__ void k() {}\nvoid run() { k<<<1, 1>>>(); }\n";
    let project = Project::with(&[("main.cu", main)]);
    project.database(&["main.cu"], &[]);
    let before = project.tree();
    let table = project.cudaxform(&["bench"]).assert_exit_code(0).stdout;
    let cases = ["| one file, ", "| one file of", "| project, ", "| clang with", "| nvcc with"];
    assert_eq!(cases.map(|case| table.matches(case).count()), [4, 4, 3, 1, 1], "{table}");
    assert_eq!(project.tree(), before);
}
