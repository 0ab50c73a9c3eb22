-- | Creates the build's outputs atomically. GHC treats any file with a recent modification time as complete, so a
-- partial output would make every later build fail.
module Outputs (createPlaceholder, removeRegularFile, linkAtomically, writeAtomically) where

import Control.Exception (bracketOnError, uninterruptibleMask_)
import Control.Monad (when)
import Data.Time.Clock.POSIX (posixSecondsToUTCTime)
import GHC.Driver.Pipeline (exeFileName)
import GHC.Driver.Session
import GHC.SysTools.FileCleanup (newTempDir, withTempDirectory)
import GHC.Utils.Misc (withAtomicRename)
import System.Directory (copyFile, removeFile, renameFile, setModificationTime)
import System.FilePath (takeDirectory, takeFileName, (</>))
import System.IO (hClose, openBinaryTempFileWithDefaultPermissions)
import System.Posix.Files (fileExist, getFileStatus, isRegularFile)

-- | Nothing if @path@ does not exist. An output may also be a device, such as /dev/null.
checkRegularFile :: FilePath -> IO (Maybe Bool)
checkRegularFile path = do
  exists <- fileExist path
  if exists then Just . isRegularFile <$> getFileStatus path else pure Nothing

-- | Removes @path@ if it is a regular file.
removeRegularFile :: FilePath -> IO ()
removeRegularFile path = checkRegularFile path >>= \regular -> when (regular == Just True) (removeFile path)

-- | Creates an empty file that is dated 1970 from the moment that it has the name @path@.
--
-- Under -j, GHC kills its threads and exits without waiting for their exception handlers. The mask delays that kill.
createPlaceholder :: FilePath -> IO ()
createPlaceholder path = uninterruptibleMask_ $
  bracketOnError (openBinaryTempFileWithDefaultPermissions (takeDirectory path) ".cmmc.partial") (removeFile . fst) $
    \(partialPath, handle) -> do
      hClose handle
      setModificationTime partialPath (posixSecondsToUTCTime 0)
      renameFile partialPath path

-- | Passes @write@ a temporary path with the file name of @path@, and on success installs that file by one rename.
--
-- The temporary path is not beside @path@, because a linker outlives an interrupted C compiler and may still create it.
writeAtomically :: DynFlags -> FilePath -> (FilePath -> IO a) -> IO a
writeAtomically flags path write = do
  regular <- checkRegularFile path
  if regular == Just False
    then write path
    else do
      parent <- newTempDir flags
      withTempDirectory parent "output" $ \directory -> do
        let stagedPath = directory </> takeFileName path
        result <- write stagedPath
        -- The command of -pgml need not write a file.
        written <- fileExist stagedPath
        result <$ when written (uninterruptibleMask_ (copyFile stagedPath path))

-- | Runs @runLinker@ with flags that redirect the executable or library to a temporary path.
linkAtomically :: DynFlags -> (DynFlags -> IO a) -> IO a
linkAtomically flags runLinker = stage (exeFileName (ghcLink flags == LinkStaticLib) flags) $ \stagedPath ->
  runLinker flags {outputFile = Just stagedPath}
  where
    -- With -frelative-dynlib-paths an executable's run paths depend on the directory that it is linked in.
    stage
      | ghcLink flags == LinkBinary && gopt Opt_RelativeDynlibPaths flags = withAtomicRename
      | otherwise = writeAtomically flags
