# cudaxform_target() and cudaxform_add_targets(). They run the target cudaxform::cudaxform.

include_guard(GLOBAL)
cmake_policy(VERSION 3.20...4.1)

# cudaxform_target(<target> RULES <file> [ROOT <directory>])
#
# Builds the target's CUDA, C++ and C sources from their rewritten text.
function(cudaxform_target target)
  _cudaxform_read_options("cudaxform_target" ${ARGN})
  if(NOT TARGET "${target}")
    message(FATAL_ERROR "cudaxform_target: there is no target `${target}`. "
                        "Call it after add_executable() or add_library().")
  endif()
  get_property(aliased TARGET "${target}" PROPERTY ALIASED_TARGET)
  if(aliased)
    set(target "${aliased}")
  endif()
  get_property(type TARGET "${target}" PROPERTY TYPE)
  get_property(imported TARGET "${target}" PROPERTY IMPORTED)
  if(imported OR type MATCHES "^(INTERFACE_LIBRARY|UTILITY)$")
    message(FATAL_ERROR "cudaxform_target: `${target}` compiles nothing. "
                        "Call it on the targets that compile its headers.")
  endif()
  get_property(earlier TARGET "${target}" PROPERTY _CUDAXFORM_OPTIONS)
  if(earlier)
    message(FATAL_ERROR "cudaxform_target: `${target}` already has rules. "
                        "Name one rule file, and pull the others in with its `use`.")
  endif()
  set_target_properties("${target}" PROPERTIES
                        _CUDAXFORM_OPTIONS "${options}" _CUDAXFORM_ROOT "${root}")

  # Make rebuilds when flags change, but not when a launcher does. Relative paths keep the flag
  # the same in another checkout, for ccache.
  string(REPLACE "${CMAKE_SOURCE_DIR}" "" setup "${options}")
  string(SHA1 setup "${setup}")
  string(SUBSTRING "${setup}" 0 8 setup)
  target_compile_definitions("${target}" PRIVATE "CUDAXFORM_SETUP=0x${setup}")
  _cudaxform_depend_on_command("${target}")
  _cudaxform_at_end(_cudaxform_set_launchers "${target}")
endfunction()

# cudaxform_add_targets(RULES <file> [ROOT <directory>])
#
# Adds cudaxform-check, cudaxform-diff and cudaxform-apply, which read the whole project.
function(cudaxform_add_targets)
  _cudaxform_read_options("cudaxform_add_targets" ${ARGN})
  if(TARGET cudaxform-check)
    message(FATAL_ERROR "cudaxform_add_targets: the targets are already there. "
                        "Call it once, and pull other rule files in with `use`.")
  endif()
  foreach(verb IN ITEMS check diff apply)
    add_custom_target(cudaxform-${verb}
      COMMAND cudaxform::cudaxform ${verb} -p "${CMAKE_BINARY_DIR}" ${options}
      WORKING_DIRECTORY "${root}" USES_TERMINAL VERBATIM)
    _cudaxform_depend_on_command(cudaxform-${verb})
  endforeach()
  _cudaxform_at_end(_cudaxform_export_commands "${CMAKE_SOURCE_DIR}")
endfunction()

# Sets `root`, and `options` for the command.
function(_cudaxform_read_options caller)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RULES;ROOT" "")
  if(NOT DEFINED arg_RULES OR DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    list(JOIN ARGN " " given)
    message(FATAL_ERROR "${caller}: expected `RULES <file> [ROOT <directory>]`, not `${given}`.")
  endif()
  if(NOT CMAKE_GENERATOR MATCHES "Ninja|Makefiles")
    message(FATAL_ERROR "${caller}: the ${CMAKE_GENERATOR} generator runs no compiler launcher. "
                        "Configure with -G Ninja or -G \"Unix Makefiles\".")
  endif()

  set(rules "${arg_RULES}")
  if(NOT rules MATCHES "^builtin:")
    cmake_path(ABSOLUTE_PATH rules NORMALIZE)
    if(NOT EXISTS "${rules}" OR IS_DIRECTORY "${rules}")
      message(FATAL_ERROR "${caller}: there is no rule file ${rules}. "
                          "Correct RULES, or write one with `cudaxform init`.")
    endif()
  endif()

  if(DEFINED arg_ROOT)
    file(REAL_PATH "${arg_ROOT}" root)
    if(NOT IS_DIRECTORY "${root}")
      message(FATAL_ERROR "${caller}: there is no directory ${root}. Correct ROOT, or leave it out.")
    endif()
  else()
    _cudaxform_default_root(root)
  endif()
  set(root "${root}" PARENT_SCOPE)
  set(options "--rules=${rules}" "--root=${root}" PARENT_SCOPE)
endfunction()

# As for the command: the git top level, else the project's directory.
function(_cudaxform_default_root result)
  file(REAL_PATH "${CMAKE_SOURCE_DIR}" source)
  set(directory "${source}")
  while(NOT EXISTS "${directory}/.git")
    if(directory STREQUAL "/")
      set(directory "${source}")
      break()
    endif()
    cmake_path(GET directory PARENT_PATH directory)
  endwhile()
  set(${result} "${directory}" PARENT_SCOPE)
endfunction()

# With FetchContent, the command is a part of the build.
function(_cudaxform_depend_on_command target)
  if(TARGET cudaxform-build)
    add_dependencies("${target}" cudaxform-build)
  endif()
endfunction()

# Calls a function once the whole project is read, so that no later line can undo its work.
function(_cudaxform_at_end function argument)
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==] CALL ${function} [==[${argument}]==])")
endfunction()

function(_cudaxform_set_launchers target)
  _cudaxform_check_sources("${target}")
  get_property(command TARGET cudaxform::cudaxform PROPERTY IMPORTED_LOCATION)
  get_property(options TARGET "${target}" PROPERTY _CUDAXFORM_OPTIONS)
  foreach(language IN ITEMS CUDA CXX C)
    # The user's launcher comes second, so that a compiler cache sees the rewritten text.
    get_property(launcher TARGET "${target}" PROPERTY ${language}_COMPILER_LAUNCHER)
    set_property(TARGET "${target}" PROPERTY ${language}_COMPILER_LAUNCHER
                 "${command}" run ${options} -- ${launcher})
  endforeach()
  _cudaxform_set_findcuda_launcher("${target}" findcuda_sources "${command}" run ${options} --)
  _cudaxform_check_cuda_sources("${target}" "${findcuda_sources}")
endfunction()

# FindCUDA runs nvcc from a script for each object, and ignores CUDA_COMPILER_LAUNCHER. This puts
# the remaining arguments before nvcc in the templates from which CMake generates those scripts,
# and sets `result` to the real paths of their sources.
function(_cudaxform_set_findcuda_launcher target result)
  get_property(binary_directory TARGET "${target}" PROPERTY BINARY_DIR)
  get_property(objects TARGET "${target}" PROPERTY SOURCES)
  list(FILTER objects INCLUDE REGEX "_generated_[^/]*$")
  set(templates "")
  if(objects)
    file(GLOB_RECURSE templates "${binary_directory}/CMakeFiles/*.cmake.pre-gen")
  endif()
  list(TRANSFORM objects REPLACE "^.*/(.*)$" "\\1.cmake.pre-gen")
  list(JOIN ARGN "]==] [==[" launcher)
  set(nvcc [["${CUDA_NVCC_EXECUTABLE}"]])
  set(sources "")
  foreach(template IN LISTS templates)
    cmake_path(GET template FILENAME name)
    if(NOT name IN_LIST objects)
      continue()
    endif()
    file(READ "${template}" script)
    string(REPLACE "COMMAND ${nvcc}" "COMMAND [==[${launcher}]==] ${nvcc}" script "${script}")
    string(FIND "${script}" "[==[${launcher}]==] ${nvcc}" launcher_index)
    if(launcher_index GREATER -1 AND script MATCHES "set\\(source_file \"([^\"]*)\"")
      file(REAL_PATH "${CMAKE_MATCH_1}" source)
      list(APPEND sources "${source}")
      file(WRITE "${template}" "${script}")
    endif()
  endforeach()
  set(${result} "${sources}" PARENT_SCOPE)
endfunction()

# A custom command runs no launcher, so it would compile the original text of a .cu file.
function(_cudaxform_check_cuda_sources target findcuda_sources)
  get_property(source_directory TARGET "${target}" PROPERTY SOURCE_DIR)
  get_property(sources TARGET "${target}" PROPERTY SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${source_directory}")
    if(NOT EXISTS "${source}")
      continue()
    endif()
    get_source_file_property(language "${source}" TARGET_DIRECTORY "${target}" LANGUAGE)
    get_source_file_property(is_header "${source}" TARGET_DIRECTORY "${target}" HEADER_FILE_ONLY)
    file(REAL_PATH "${source}" source)
    if(NOT language AND NOT is_header AND NOT source IN_LIST findcuda_sources)
      message(FATAL_ERROR "cudaxform_target: ${source}, a source of `${target}`, is compiled neither "
                          "by CMake nor by FindCUDA, so it would not be rewritten. Put "
                          "`cudaxform run --` before the compiler in its custom command, if it has "
                          "one, and set its HEADER_FILE_ONLY property.")
    endif()
  endforeach()
endfunction()

# No rule matches outside the root, so a source there would be built unchanged without a word.
function(_cudaxform_check_sources target)
  get_property(root TARGET "${target}" PROPERTY _CUDAXFORM_ROOT)
  get_property(directory TARGET "${target}" PROPERTY SOURCE_DIR)
  get_property(sources TARGET "${target}" PROPERTY SOURCES)
  file(REAL_PATH "${CMAKE_BINARY_DIR}" build)
  list(FILTER sources INCLUDE REGEX "\\.(cu|c|cc|cpp|cxx)$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${directory}")
    if(NOT EXISTS "${source}")
      continue()
    endif()
    file(REAL_PATH "${source}" source)
    cmake_path(IS_PREFIX root "${source}" is_inside)
    cmake_path(IS_PREFIX build "${source}" is_generated)
    if(NOT is_inside AND NOT is_generated)
      message(FATAL_ERROR "cudaxform_target: ${source}, a source of `${target}`, is outside ${root}. "
                          "Add `ROOT <directory>` with a directory that holds all of its sources.")
    endif()
  endforeach()
endfunction()

# CMAKE_EXPORT_COMPILE_COMMANDS would reach only the targets that come after it is set.
function(_cudaxform_export_commands directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  set_property(TARGET ${targets} PROPERTY EXPORT_COMPILE_COMMANDS ON)
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _cudaxform_export_commands("${child}")
  endforeach()
endfunction()
