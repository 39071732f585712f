-- Helpers for the scenarios that tests/tests/editor.rs runs in headless Neovim.

local TIMEOUT_MS = 60000

function assert_equal(actual, expected)
  assert(vim.deep_equal(actual, expected), vim.inspect(actual) .. " is not " .. vim.inspect(expected))
end

function assert_contains(text, expected)
  assert(text:find(expected, 1, true), ("`%s` is not in:\n%s"):format(expected, text))
end

local function wait_until(description, condition)
  assert(vim.wait(TIMEOUT_MS, condition, 10), "timeout while waiting for " .. description)
end

local function get_client()
  local client = vim.lsp.get_clients({ bufnr = 0, name = "cudaxform" })[1]
  return client and client.initialized and client or nil
end

function open_file(name)
  vim.cmd("hide edit " .. vim.fn.fnameescape(name))
  wait_until("the server to attach", get_client)
end

-- The text of a file's buffer, which Neovim loads when it applies an edit.
function get_text(name)
  local buffer = vim.fn.bufadd(name)
  vim.fn.bufload(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")
end

-- Moves the cursor to the first occurrence of `text`.
function move_cursor(text)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search("\\V" .. text, "cW") > 0, text .. " is not in the buffer")
end

function replace_text(old, new)
  move_cursor(old)
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  vim.api.nvim_buf_set_text(0, row - 1, column, row - 1, column + #old, vim.split(new, "\n"))
end

-- Returns the current buffer's diagnostics, once they number `count`.
function wait_for_diagnostics(count)
  wait_until(count .. " diagnostics", function()
    return #vim.diagnostic.get(0) == count
  end)
  return vim.diagnostic.get(0)
end

local function wait_for_edit(start_request)
  local tick = vim.b.changedtick
  start_request()
  wait_until("an edit", function()
    return vim.b.changedtick ~= tick
  end)
end

function apply_code_action(title)
  wait_for_edit(function()
    vim.lsp.buf.code_action({
      apply = true,
      filter = function(action)
        return vim.startswith(action.title, title)
      end,
    })
  end)
end

-- Renames at the cursor as a user does, and returns the text that the prompt offered.
function rename_at_cursor(new_text)
  local offered
  vim.ui.input = function(options, confirm)
    offered = options.default
    confirm(new_text)
  end
  wait_for_edit(vim.lsp.buf.rename)
  return offered
end

-- Sends a request for the cursor's position, and returns the response with its `result` or `err`.
function send_request(method, parameters)
  local position = vim.lsp.util.make_position_params(0, "utf-16")
  return assert(get_client():request_sync(method, vim.tbl_extend("force", position, parameters), TIMEOUT_MS, 0))
end

local exit_code
vim.lsp.config("cudaxform", {
  -- A scenario sends its next request sooner than a user could.
  flags = { debounce_text_changes = 0 },
  on_exit = function(code)
    exit_code = code
  end,
})

function stop_server()
  get_client():stop()
  wait_until("the server to exit", function()
    return exit_code ~= nil
  end)
  assert_equal(exit_code, 0)
end
