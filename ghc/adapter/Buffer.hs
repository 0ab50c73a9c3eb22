{-# LANGUAGE BangPatterns #-}

-- | A growing buffer of 32-bit words. It lives outside the heap, so the garbage collector never copies it.
module Buffer (Buffer, withBuffer, putWord, putLong, putFlag, putBytes, putPath, putList, getBufferContents) where

import Control.Exception (bracket)
import Control.Monad (when)
import Data.Bits (shiftR, (.&.))
import Data.ByteString (ByteString)
import Data.ByteString.Unsafe (unsafeUseAsCStringLen)
import Data.Int (Int32)
import Foreign.C.String (CStringLen)
import Foreign.Marshal (free, mallocBytes, newArray, reallocBytes, copyBytes)
import Foreign.Ptr (Ptr, castPtr, minusPtr, plusPtr)
import Foreign.Storable (peekElemOff, poke, pokeByteOff, pokeElemOff)
import GHC.Foreign (withCStringLen)
import GHC.IO.Encoding (getFileSystemEncoding)

-- | Points to three addresses: the start, the next free word and the end.
newtype Buffer = Buffer (Ptr (Ptr Int32))

withBuffer :: (Buffer -> IO a) -> IO a
withBuffer = bracket create destroy
  where
    create = do
      start <- mallocBytes 4096
      Buffer <$> newArray [start, start, start `plusPtr` 4096]
    destroy (Buffer header) = peekElemOff header 0 >>= free >> free header

-- | Allocates @size@ bytes, a multiple of four, at the end of the buffer.
reserveBytes :: Buffer -> Int -> IO (Ptr Int32)
reserveBytes buffer@(Buffer header) size = do
  required <- (`plusPtr` size) <$> peekElemOff header 1
  end <- peekElemOff header 2
  when (required > end) (growBuffer buffer size)
  next <- peekElemOff header 1
  pokeElemOff header 1 (next `plusPtr` size)
  pure next
{-# INLINE reserveBytes #-}

growBuffer :: Buffer -> Int -> IO ()
growBuffer buffer@(Buffer header) extra = do
  (old, used) <- getBufferContents buffer
  let size = 2 * (used + extra)
  start <- reallocBytes (castPtr old) size
  pokeElemOff header 0 start
  pokeElemOff header 1 (start `plusPtr` used)
  pokeElemOff header 2 (start `plusPtr` size)
{-# NOINLINE growBuffer #-}

getBufferContents :: Buffer -> IO CStringLen
getBufferContents (Buffer header) = do
  start <- peekElemOff header 0
  next <- peekElemOff header 1
  pure (castPtr start, next `minusPtr` start)

putWord :: Buffer -> Int -> IO ()
putWord buffer !value = reserveBytes buffer 4 >>= (`poke` fromIntegral value)
{-# NOINLINE putWord #-}

-- | The low word, then the high word.
putLong :: Buffer -> Int -> IO ()
putLong buffer value = putWord buffer value >> putWord buffer (value `shiftR` 32)

putFlag :: Buffer -> Bool -> IO ()
putFlag buffer = putWord buffer . fromEnum

-- | The length, then the bytes, padded with zeros to a word boundary.
putMemory :: Buffer -> CStringLen -> IO ()
putMemory buffer (source, size) = do
  let padded = (size + 3) .&. (-4)
  putWord buffer size
  target <- reserveBytes buffer padded
  when (size > 0) $ pokeByteOff target (padded - 4) (0 :: Int32) >> copyBytes (castPtr target) source size

putBytes :: Buffer -> ByteString -> IO ()
putBytes buffer bytes = unsafeUseAsCStringLen bytes (putMemory buffer)

-- | Writes @path@ in the file system encoding, which preserves its bytes in any locale.
putPath :: Buffer -> FilePath -> IO ()
putPath buffer path = do
  encoding <- getFileSystemEncoding
  withCStringLen encoding path (putMemory buffer)

putList :: Buffer -> (a -> IO ()) -> [a] -> IO ()
putList buffer put items = putWord buffer (length items) >> mapM_ put items
{-# INLINE putList #-}
